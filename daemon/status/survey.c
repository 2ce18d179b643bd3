/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "rules/textfile.h"
#include "status/survey.h"

/* Until then, a process may have yet to execute its program. */
#define PROCESS_SETTLES (5 * USEC_PER_SEC / USEC_PER_TICK)
/* A file's times are coarse, so until then it can change again and keep them. */
#define FILE_SETTLES_SECONDS 2

typedef struct Stamp {
        uint32_t hash;
        bool too_new;
        bool has_pipe;
} Stamp;

void survey_done(Survey *survey) {
        vector_done(&survey->rivals);
        pids_done(&survey->harmless);
        mistakes_done(&survey->mistakes);
}

const char *process_as_rival(const Kernel *kernel, const ProcessStat *process) {
        if (process->kernel || process->zombie)
                return NULL;
        /* Our own stand-in has irqbalance's name too. */
        if (streq(process->name, "irqbalance"))
                return kernel_exists(kernel, "run/irqbalance/numatune-client.%d", process->id) ? NULL : "irqbalance";
        return streq(process->name, "numad") ? "numad" : NULL;
}

static int look_at_process(Survey *survey, const Kernel *kernel, pid_t pid, uint64_t ticks) {
        ProcessStat process;
        const char *name;
        /* The leader's own file will do: the process's would add up the times of all of its threads. */
        int r = thread_read(kernel, pid, pid, &process);

        if (r != FACT_FOUND)
                return r;
        name = process_as_rival(kernel, &process);
        if (name)
                return vector_append(&survey->rivals, ((Rival){ pid, name }));
        return process.start + PROCESS_SETTLES <= ticks ? vector_append(&survey->harmless, pid) : 0;
}

int survey_find_rivals(Survey *survey, const Kernel *kernel) {
        _cleanup_(survey_done) Survey fresh = {};
        _cleanup_(pids_done) Pids pids = {};
        uint64_t ticks = kernel_boot_ticks(kernel);
        int r = processes_list(kernel, &pids);

        if (r < 0)
                return r;
        FOREACH(pid, pids) {
                r = vector_find(&survey->harmless, pid, pid_compare) ? vector_append(&fresh.harmless, *pid)
                                                                     : look_at_process(&fresh, kernel, *pid, ticks);
                if (r < 0)
                        return r;
        }
        survey->sees_all_processes = vector_find(&pids, &(pid_t){ 1 }, pid_compare);
        SWAP(survey->rivals, fresh.rivals);
        SWAP(survey->harmless, fresh.harmless);
        return 0;
}

static void stamp_file(Stamp *stamp, const char *path) {
        struct stat st;
        char facts[128];

        stamp->hash = text_hash(stamp->hash, path);
        if (stat(path, &st) < 0)
                return;
        FORMAT(facts, "%ju %jd %jd.%ld", (uintmax_t) st.st_ino, (intmax_t) st.st_size, (intmax_t) st.st_ctim.tv_sec,
               st.st_ctim.tv_nsec);
        stamp->hash = text_hash(stamp->hash, facts);
        stamp->too_new |= imaxabs((intmax_t) (clock_usec(CLOCK_REALTIME) / USEC_PER_SEC) - st.st_ctim.tv_sec) <=
                          FILE_SETTLES_SECONDS;
        /* The device is /dev/null, to which a file may be linked to mask it. */
        stamp->has_pipe |= !S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode) && st.st_rdev != makedev(1, 3);
}

static int stamp_files(const Inputs *inputs, Stamp *stamp) {
        const Topology *topology = &inputs->host.topology;
        _cleanup_(strings_done) Strings paths = {};
        char path[2 * PATH_MAX];
        int r;

        /* Whether a number is a mistake depends on the host. */
        stamp->hash = text_hash(text_hash(TEXT_HASH_START, SET_LIST(topology->online)), SET_LIST(topology->node_ids));
        stamp_file(stamp, inputs->config ?: FORMAT(path, "%s" RULES_PATH, kernel_root(inputs->host.kernel)));
        if (inputs->config)
                return 0;

        stamp_file(stamp, FORMAT(path, "%s" RULES_PATH ".d", kernel_root(inputs->host.kernel)));
        r = folder_list(path, &paths);
        if (is_shortage(r))
                return r;
        FOREACH(file, paths)
                if (endswith(*file, ".conf"))
                        stamp_file(stamp, *file);
        return 0;
}

static uint32_t digest_keys(uint32_t hash, const Rule *rule) {
        for (Key key = 0; rule && key < N_KEYS; key++)
                if (settings_has(&rule->settings, key))
                        hash = text_hash(text_hash(hash, key_to_string(key)), settings_text(&rule->settings, key));
        return hash;
}

static uint32_t digest_rules(const RuleSet *set) {
        uint32_t hash = digest_keys(TEXT_HASH_START, set->daemon);

        FOREACH(rule, set->devices)
                hash = digest_keys(text_hash(text_hash(hash, "[device]"), (*rule)->name), *rule);
        FOREACH(rule, set->services)
                hash = digest_keys(text_hash(text_hash(hash, "[service]"), (*rule)->name), *rule);
        return hash;
}

int survey_read_files(Survey *survey, const Inputs *inputs) {
        _cleanup_(rule_set_done) RuleSet rules = {};
        IdSpaces ids = topology_id_spaces(&inputs->host.topology);
        Stamp stamp = {};
        int r = stamp_files(inputs, &stamp);

        if (r < 0 || (survey->knows_files && survey->files_stamp == stamp.hash))
                return r;
        /* A pipe or a terminal cannot be read twice, and would keep the loop waiting. */
        r = stamp.has_pipe ? 0 : rule_set_load(inputs->host.kernel, NULL, inputs->config, &ids, &rules);
        if (r < 0)
                return r;

        survey->knows_files = !stamp.has_pipe;
        survey->files_stamp = stamp.too_new ? 0 : stamp.hash;
        survey->files_digest = digest_rules(&rules);
        SWAP(survey->mistakes, rules.mistakes);
        return 0;
}

bool survey_rules_differ(const Survey *survey, const RuleSet *loaded) {
        return survey->knows_files && survey->files_digest != digest_rules(loaded);
}
