/* SPDX-License-Identifier: MIT */
/* Reads where a workload's pages are in a job, because that waits for each process's memory lock. */

#include "jobs/workers.h"

#define TIMELY_MAX 2
/* Each blocked workload holds one. */
#define JOBS_MAX 32

typedef struct UsageJob {
        Job job;
        UsageWish wish;
        Pids pids;
        _Atomic pid_t reading;
        MemoryUsage usage;
        usec_t cost;
        int error;
} UsageJob;

static void run(Job *job) {
        UsageJob *own = (UsageJob *) job;

        FOREACH(pid, own->pids) {
                if (job->cancelled || own->error < 0)
                        break;
                own->reading = *pid;
                own->error = memory_usage_add_process(&own->usage, job->kernel, *pid);
        }
        own->cost = kernel_now(job->kernel) - job->started;
}

static int finish(Job *job, void *userdata) {
        MemoryReader *reader = userdata;
        UsageJob *own = (UsageJob *) job;
        Workload *workload = workloads_find(&reader->context->inputs->workloads, own->wish.serial);

        jobs_remove(&reader->running, job);
        if (own->error < 0)
                return own->error;
        if (workload) {
                if (own->wish.need > USAGE_FOR_FIGURES || workload->blocked_by > 0)
                        inputs_mark(reader->context->inputs, STALE_MEASUREMENTS);
                /* The time that it was blocked says nothing about what a walk costs. */
                workload_take_usage(workload, &own->usage, job->started + own->cost, MIN(own->cost, JOB_PATIENCE));
        }
        return memory_reader_tend(reader);
}

static void free_job(Job *job) {
        UsageJob *own = (UsageJob *) job;

        pids_done(&own->pids);
        memory_usage_done(&own->usage);
        free(own);
}

static const JobType usage_job = { run, finish, free_job };

static int start(MemoryReader *reader, UsageWish wish) {
        const Workload *workload = workloads_find(&reader->context->inputs->workloads, wish.serial);
        UsageJob *job;
        int r;

        if (!workload || workload->processes.n == 0)
                return 0;
        job = calloc(1, sizeof(UsageJob));
        if (!job)
                return -ENOMEM;
        job->wish = wish;

        r = workload_list_pids(workload, &job->pids);
        if (r >= 0)
                r = jobs_start(&reader->running, reader->context->queue, &job->job, &usage_job, reader);
        if (r < 0)
                free_job(&job->job);
        return r;
}

int memory_reader_tend(MemoryReader *reader) {
        Inputs *inputs = reader->context->inputs;

        FOREACH(job, reader->running) {
                const UsageJob *own = (UsageJob *) *job;
                Workload *workload = job_is_overdue(*job) ? workloads_find(&inputs->workloads, own->wish.serial) : NULL;

                if (workload && workload_note_blocked(workload, own->reading ?: own->pids.items[0]))
                        inputs_mark(inputs, STALE_PLAN);
        }

        while (reader->wishes.n > 0 && reader->running.n < JOBS_MAX &&
               jobs_count_timely(&reader->running) < TIMELY_MAX) {
                int r = start(reader, reader->wishes.items[--reader->wishes.n]);

                if (r < 0)
                        return r;
        }
        return 0;
}

/* Returns whether a reading is under way, which then serves this wish too. */
static bool join_running(const MemoryReader *reader, UsageWish wish) {
        FOREACH(job, reader->running) {
                UsageJob *own = (UsageJob *) *job;

                if (own->wish.serial == wish.serial) {
                        own->wish.need = MAX(own->wish.need, wish.need);
                        return true;
                }
        }
        return false;
}

int memory_reader_follow(MemoryReader *reader, const Plan *plan) {
        vector_done(&reader->wishes);

        for (UsageNeed need = USAGE_FOR_FIGURES; need <= USAGE_FOR_STATE; need++)
                FOREACH(service, plan->services) {
                        UsageWish wish = { service->workload->serial, need };

                        if (service->usage_need == need && !join_running(reader, wish) &&
                            vector_append(&reader->wishes, wish) < 0)
                                return -ENOMEM;
                }
        return memory_reader_tend(reader);
}
