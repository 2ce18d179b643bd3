/* SPDX-License-Identifier: MIT */
#include "state/instance.h"
#include "workloads/units.h"

#define MEASURING_PERIOD_MIN (500 * USEC_PER_MSEC)

Instance *instance_new(const Rule *rule, const char *key) {
        _cleanup_free_ Instance *instance = malloc(sizeof(Instance));

        if (!instance)
                return NULL;
        *instance = (Instance){ .rule = rule, .key = strdup(key), .cpu_use = -1, .pressure = -1 };
        return instance->key ? TAKE_PTR(instance) : NULL;
}

void instance_free(Instance *instance) {
        settings_done(&instance->settings);
        target_done(&instance->target);
        memory_usage_done(&instance->survey);
        vector_done(&instance->members);
        free(instance->migration.nodes);
        free(instance->cpuset);
        free(instance->key);
        free(instance->unit);
        free(instance->cgroup);
        free(instance);
}

bool comm_matches(const char *pattern, const char *comm) {
        return glob_matches(pattern, comm) || (strlen(comm) == COMM_LENGTH && strncmp(pattern, comm, COMM_LENGTH) == 0);
}

Instance *task_instance(const Member *member, const Task *task) {
        for (size_t i = member->instances.n; i-- > 0;) {
                Instance *instance = member->instances.items[i];
                const char *threads = instance->rule->match.threads;

                if (!threads || comm_matches(threads, task->name))
                        return instance;
        }
        return NULL;
}

int instance_resolve(Instance *instance, Host *host, const DeviceMatches *matches) {
        char name[NAME_MAX + 1];
        Set cpuset;
        int r = target_resolve(host, matches, &instance->settings,
                               instance->unit && unit_instance(instance->unit, name) ? name : NULL, &instance->target);

        if (r >= 0 && instance->unit && !instance->resolved)
                r = unit_read_own_placement(host->kernel, instance->unit, &instance->own_placement);
        if (r < 0)
                return r;
        r = instance->cgroup ? cgroup_read_cpuset(host->kernel, instance->cgroup, "cpus", &cpuset) : FACT_ABSENT;
        if (r < 0)
                return r;
        free(TAKE_PTR(instance->cpuset));
        if (r == FACT_FOUND && packed_store(&instance->cpuset, cpuset) < 0)
                return -ENOMEM;
        instance->resolved = true;
        return 0;
}

static uint64_t read_cpu_time(const Instance *instance, const Kernel *kernel) {
        const char *threads = instance->rule->match.threads;
        uint64_t usec = 0;
        ProcessStat stat;

        if (instance->whole && !threads && cgroup_read_cpu_time(kernel, instance->cgroup, &usec) == FACT_FOUND)
                return usec;
        FOREACH(member, instance->members) {
                if (!threads && process_read(kernel, (*member)->stat.id, &stat) == FACT_FOUND)
                        usec += stat.cpu_ticks * USEC_PER_TICK;
                if (threads)
                        FOREACH(task, (*member)->tasks)
                                if (comm_matches(threads, task->name) &&
                                    thread_read(kernel, (*member)->stat.id, task->tid, &stat) == FACT_FOUND)
                                        usec += stat.cpu_ticks * USEC_PER_TICK;
        }
        return usec;
}

void instance_measure(Instance *instance, const Kernel *kernel, usec_t time) {
        uint64_t cpu_time;

        instance->survey_age = UINT64_MAX;
        FOREACH(member, instance->members)
                if (instance->surveyed_at > 0 && (*member)->stat.id == instance->survey.first)
                        instance->survey_age = time - MIN(time, instance->surveyed_at);
        if (instance->members.n == 0 ||
            (instance->measured_at > 0 && time < instance->measured_at + MEASURING_PERIOD_MIN))
                return;

        /* Not the pass's time: a slow pass comes here late, and the next sample would then seem small. */
        cpu_time = read_cpu_time(instance, kernel);
        time = now();
        /* The sum falls when a process leaves. */
        if (instance->measured_at > 0)
                instance->cpu_use = cpu_time >= instance->cpu_time ? (double) (cpu_time - instance->cpu_time) /
                                                                             (double) (time - instance->measured_at)
                                                                   : MAX(instance->cpu_use, 0);
        instance->cpu_time = cpu_time;
        instance->measured_at = time;
        if (!instance->whole || cgroup_read_pressure(kernel, instance->cgroup, &instance->pressure) != FACT_FOUND)
                instance->pressure = -1;
        instance->footprint = 0;
        FOREACH(member, instance->members) {
                uint64_t bytes;

                if (process_read_footprint(kernel, (*member)->stat.id, &bytes) == FACT_FOUND)
                        instance->footprint += bytes;
        }
}

int instance_list_pids(const Instance *instance, Pids *ret) {
        uint64_t oldest = UINT64_MAX;

        FOREACH(member, instance->members) {
                pid_t *slot = vector_insert(ret, (*member)->stat.start < oldest ? 0 : ret->n);

                if (!slot)
                        return -ENOMEM;
                *slot = (*member)->stat.id;
                oldest = MIN(oldest, (*member)->stat.start);
        }
        return 0;
}

char *instance_title(const Instance *instance, char *buffer, size_t size) {
        const char *name = instance->rule->name, *rest = startswith(instance->key, name);

        if (isempty(instance->key) || streq_ptr(rest, "") || streq_ptr(rest, ".service"))
                return text_format(buffer, size, "%s", name);
        return text_format(buffer, size, "%s (%s)", name,
                           last_component(instance->key)[0] ? last_component(instance->key) : "/");
}
