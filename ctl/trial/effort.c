/* SPDX-License-Identifier: MIT */
#include "effort.h"
#include "workloads/cgroup.h"
#include "workloads/processes.h"

void members_done(Members *members) {
        strings_done(&members->cgroups);
        pids_done(&members->pids);
}

void effort_sample_done(EffortSample *sample) {
        vector_done(&sample->threads);
}

static int compare_tid(const void *a, const void *b) {
        return COMPARE(((const ThreadTimes *) a)->tid, ((const ThreadTimes *) b)->tid);
}

static int is_in_cgroups(const Kernel *kernel, pid_t pid, const Strings *cgroups) {
        char path[PATH_MAX];
        int r = cgroups->n > 0 ? process_read_cgroup(kernel, pid, path) : FACT_ABSENT;

        if (r != FACT_FOUND)
                return r;
        FOREACH(cgroup, *cgroups) {
                const char *rest = startswith(path, *cgroup);

                if (rest && (*rest == '\0' || *rest == '/' || streq(*cgroup, "/")))
                        return true;
        }
        return false;
}

static int descends_from(const Kernel *kernel, pid_t pid, const Pids *ancestors) {
        for (unsigned depth = 0; ancestors->n > 0 && pid > 1 && depth < ANCESTRY_MAX; depth++) {
                ProcessStat stat;
                int r;

                if (vector_find(ancestors, &pid, pid_compare))
                        return true;
                r = thread_read(kernel, pid, pid, &stat);
                if (r != FACT_FOUND)
                        return r;
                pid = stat.parent;
        }
        return false;
}

static int list_members(const Kernel *kernel, const Members *members, Pids *ret) {
        _cleanup_(pids_done) Pids all = {};
        int r = processes_list(kernel, &all);

        if (r < 0)
                return r;
        FOREACH(pid, all) {
                r = is_in_cgroups(kernel, *pid, &members->cgroups) ?: descends_from(kernel, *pid, &members->pids);
                if (r > 0)
                        r = vector_append(ret, *pid);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int add_threads(const Kernel *kernel, pid_t pid, EffortSample *sample) {
        _cleanup_(pids_done) Pids tids = {};
        int r = threads_list(kernel, pid, &tids);

        if (r < 0)
                return r;
        FOREACH(tid, tids) {
                ThreadTimes times = { *tid };
                char text[128], *rest;

                r = kernel_read_value(kernel, text, sizeof(text), "proc/%d/task/%d/schedstat", pid, *tid);
                if (r < 0)
                        return r;
                times.running = strtoull(text, &rest, 10);
                times.waiting = strtoull(rest, NULL, 10);
                if (rest > text && vector_append(&sample->threads, times) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int add_totals(const Kernel *kernel, const Members *members, EffortSample *sample) {
        sample->has_total = members->pids.n == 0;
        FOREACH(cgroup, members->cgroups) {
                usec_t running = 0;
                int r = cgroup_read_cpu_time(kernel, *cgroup, &running);

                if (r < 0)
                        return r;
                sample->has_total &= r == FACT_FOUND;
                sample->total_running += running;
        }
        return 0;
}

int effort_sample(const Kernel *kernel, const Members *members, EffortSample *ret) {
        _cleanup_(effort_sample_done) EffortSample sample = {};
        _cleanup_(pids_done) Pids pids = {};
        int r;

        r = list_members(kernel, members, &pids);
        if (r < 0)
                return r;
        sample.time = kernel_now(kernel);
        r = add_totals(kernel, members, &sample);
        if (r < 0)
                return r;
        FOREACH(pid, pids) {
                r = add_threads(kernel, *pid, &sample);
                if (r < 0)
                        return r;
        }
        if (sample.threads.n == 0)
                return -ENODATA;

        vector_sort(&sample.threads, compare_tid);
        *ret = TAKE_STRUCT(sample);
        return 0;
}

Effort effort_between(const EffortSample *first, const EffortSample *second) {
        double nanoseconds = (double) (MAX(second->time - first->time, 1) * NSEC_PER_USEC);
        uint64_t running = 0, waiting = 0;
        const ThreadTimes newborn = {};

        FOREACH(thread, second->threads) {
                const ThreadTimes *before = vector_find(&first->threads, thread, compare_tid);

                /* Times that have fallen are those of a new thread with the same number. */
                if (!before || before->running > thread->running || before->waiting > thread->waiting)
                        before = &newborn;
                running += thread->running - before->running;
                waiting += thread->waiting - before->waiting;
        }
        if (first->has_total && second->has_total && second->total_running >= first->total_running)
                running = (second->total_running - first->total_running) * NSEC_PER_USEC;
        return (Effort){ (double) running / nanoseconds, (double) waiting / nanoseconds };
}
