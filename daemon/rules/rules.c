/* SPDX-License-Identifier: MIT */
#include "rules/rules.h"
#include "rules/builder.h"
#include "rules/limits.h"
#include "rules/parser.h"
#include "rules/textfile.h"

static int finish_daemon(RuleSet *set, const IdSpaces *spaces) {
        Value *const *values = set->daemon->values;
        const Value *ban = values[KEY_BANNED_CPUS];
        Reason why;
        int r;

        set->watch = values[KEY_MODE] && values[KEY_MODE]->number == DAEMON_WATCH;
        set->interval = values[KEY_INTERVAL] ? values[KEY_INTERVAL]->number : 0;
        if (ban) {
                r = id_list_evaluate(ban->list, spaces, (Set){}, &set->banned_cpus, &why);
                if (r < 0)
                        return r;
                set->bans_cpus = true;
                set->ban_origin = ban->origin;
        }
        return rule_finish(set->daemon, &why);
}

static int finish_service(RuleSet *set, Rule *rule) {
        Reason why;
        int r;

        if (rule->broken)
                return 0;
        r = rule_finish(rule, &why);
        if (r != -EINVAL)
                return r;
        rule->broken = true;
        return mistakes_add(&set->mistakes, false, rule->origin.file, rule->origin.line,
                            "[service %.120s]: this name is no unit's; expected a unit, process or cgroup key",
                            rule->name);
}

/* A later file can add to any section, so this follows the last one. */
static int finish(RuleSet *set, const IdSpaces *spaces) {
        Reason why;
        int r;

        if (set->daemon) {
                r = finish_daemon(set, spaces);
                if (r < 0)
                        return r;
        }
        FOREACH(rule, set->devices) {
                r = rule_finish(*rule, &why);
                if (r < 0)
                        return r;
        }
        FOREACH(rule, set->services) {
                r = finish_service(set, *rule);
                if (r < 0)
                        return r;
        }
        for (size_t i = set->services.n; i-- > 0;)
                if (set->services.items[i]->broken) {
                        rule_unref(set->services.items[i]);
                        vector_remove(&set->services, i);
                }
        return 0;
}

static int load_file(RuleSet *set, WriteMonitor *monitor, const char *path, bool optional, const IdSpaces *spaces) {
        _cleanup_free_ char *text = NULL;
        int r;

        r = textfile_read(monitor, path, optional, &set->mistakes, &text);
        if (r <= 0)
                return r;
        return parse_rule_file(set, path, text, spaces);
}

static int load_folder(RuleSet *set, WriteMonitor *monitor, const char *folder, const IdSpaces *spaces) {
        _cleanup_(strings_done) Strings paths = {};
        size_t n_files = 0;
        int r;

        r = write_monitor_watch(monitor, folder);
        if (r < 0)
                return r;
        r = folder_list(folder, &paths);
        if (r == -ENOENT)
                return 0;
        if (r < 0)
                return mistakes_add_unreadable(&set->mistakes, folder, r);

        FOREACH(path, paths) {
                if (!endswith(*path, ".conf"))
                        r = strings_add(&set->skipped, *path);
                else if (++n_files <= RULE_FILES_MAX)
                        r = load_file(set, monitor, *path, false, spaces);
                else
                        return mistakes_add(&set->mistakes, true, *path, 0, "more files than the limit of %d",
                                            RULE_FILES_MAX);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int load_usual_files(RuleSet *set, WriteMonitor *monitor, const char *root, const IdSpaces *spaces) {
        char path[2 * PATH_MAX];
        int r;

        r = load_file(set, monitor, FORMAT(path, "%s" RULES_PATH, root), true, spaces);
        if (r < 0)
                return r;
        return load_folder(set, monitor, FORMAT(path, "%s" RULES_PATH ".d", root), spaces);
}

int rule_set_load(const Kernel *kernel, WriteMonitor *monitor, const char *file, const IdSpaces *spaces, RuleSet *ret) {
        _cleanup_(rule_set_done) RuleSet set = {};
        int r;

        if (file)
                r = load_file(&set, monitor, file, false, spaces);
        else
                r = load_usual_files(&set, monitor, kernel_root(kernel), spaces);
        if (r < 0)
                return r;
        r = finish(&set, spaces);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(set);
        return 0;
}

int rule_set_from_text(const char *path, char *text, const IdSpaces *spaces, RuleSet *ret) {
        _cleanup_(rule_set_done) RuleSet set = {};
        int r;

        r = parse_rule_file(&set, path, text, spaces);
        if (r < 0)
                return r;
        r = finish(&set, spaces);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(set);
        return 0;
}

static void rule_list_done(RuleList *list) {
        FOREACH(rule, *list)
                rule_unref(*rule);
        vector_done(list);
}

void rule_set_done(RuleSet *set) {
        rule_unref(set->daemon);
        rule_list_done(&set->devices);
        rule_list_done(&set->services);
        strings_done(&set->files);
        strings_done(&set->skipped);
        mistakes_done(&set->mistakes);
        *set = (RuleSet){};
}
