/* SPDX-License-Identifier: MIT */
/* Reads where a workload's pages are in a job, because that waits for each process's memory lock. Every walk
 * outside a move starts here, so this is where processes get their rest. */

#include "jobs/workers.h"

#define TIMELY_MAX 2
/* Each blocked workload holds one. */
#define JOBS_MAX 32

typedef struct Reading {
        ProcessIdentity process;
        bool resting; /* `usage` is that of its last walk. */
        usec_t walked_at;
        MemoryUsage usage;
} Reading;

typedef struct UsageJob {
        Job job;
        UsageWish wish;
        VECTOR(Reading) readings; /* The oldest process comes first. */
        Pids to_walk;             /* Sorted. The loop may read these meanwhile. */
        _Atomic pid_t walking;
        MemoryUsage usage;
        usec_t ended;
        int error;
} UsageJob;

static int take_reading(UsageJob *job, Reading *reading) {
        if (!reading->resting) {
                int r;

                job->walking = reading->process.pid;
                r = memory_usage_add_process(&reading->usage, job->job.kernel, reading->process.pid);
                if (r < 0)
                        return r;
                reading->walked_at = kernel_now(job->job.kernel);
        }
        return memory_usage_add(&job->usage, &reading->usage);
}

static void run(Job *job) {
        UsageJob *own = (UsageJob *) job;

        FOREACH(reading, own->readings) {
                if (job->cancelled || own->error < 0)
                        break;
                own->error = take_reading(own, reading);
        }
        own->ended = kernel_now(job->kernel);
}

static int take_results(const JobContext *context, UsageJob *job) {
        Workload *workload = workloads_find(&context->inputs->workloads, job->wish.serial);

        FOREACH(reading, job->readings)
                if (reading->walked_at > 0 &&
                    walks_note(context->walks, reading->process, &reading->usage, reading->walked_at) < 0)
                        return -ENOMEM;
        if (job->error < 0)
                return job->error;
        if (!workload)
                return 0;

        if (job->wish.need > USAGE_FOR_FIGURES || workload->blocked_by > 0)
                inputs_mark(context->inputs, STALE_MEASUREMENTS);
        workload_take_usage(workload, &job->usage, job->ended);
        return 0;
}

static int finish(Job *job, void *userdata) {
        MemoryReader *reader = userdata;
        int r;

        jobs_remove(&reader->running, job);
        r = take_results(reader->context, (UsageJob *) job);
        if (r >= 0)
                r = memory_reader_tend(reader);
        /* A wish has been lost, and only a new plan makes it again. */
        if (r < 0)
                inputs_mark(reader->context->inputs, STALE_PLAN);
        return r;
}

static void free_job(Job *job) {
        UsageJob *own = (UsageJob *) job;

        FOREACH(reading, own->readings)
                memory_usage_done(&reading->usage);
        vector_done(&own->readings);
        pids_done(&own->to_walk);
        memory_usage_done(&own->usage);
        free(own);
}

static const JobType usage_job = { run, finish, free_job };

static int list_readings(const JobContext *context, const Workload *workload, UsageJob *job) {
        const Process *oldest = workload_oldest_process(workload);
        usec_t time = kernel_now(context->inputs->host.kernel);

        FOREACH(process, workload->processes) {
                ProcessIdentity identity = { (*process)->pid, (*process)->start };
                const MemoryUsage *last =
                        job->wish.need == USAGE_FOR_MOVE ? NULL : walks_find(context->walks, identity, time);
                Reading *reading = vector_insert(&job->readings, *process == oldest ? 0 : job->readings.n);

                if (!reading)
                        return -ENOMEM;
                *reading = (Reading){ identity, .resting = last };
                if ((last ? memory_usage_add(&reading->usage, last) : vector_append(&job->to_walk, identity.pid)) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int start(MemoryReader *reader, const Workload *workload, UsageWish wish) {
        UsageJob *job = calloc(1, sizeof(UsageJob));
        int r;

        if (!job)
                return -ENOMEM;
        job->wish = wish;
        job->walking = workload_oldest_process(workload)->pid;

        r = list_readings(reader->context, workload, job);
        if (r >= 0)
                r = jobs_start(&reader->running, reader->context->queue, &job->job, &usage_job, reader);
        if (r < 0)
                free_job(&job->job);
        return r;
}

static void note_if_blocked(const MemoryReader *reader, Workload *workload, const UsageJob *job) {
        if (workload && job_is_overdue(&job->job) && workload_note_blocked(workload, job->walking))
                inputs_mark(reader->context->inputs, STALE_PLAN);
}

/* The job for another workload that walks one of this one's processes, or NULL. */
static const UsageJob *find_overlap(const MemoryReader *reader, const Workload *workload) {
        FOREACH(job, reader->running)
                FOREACH(process, workload->processes)
                        if (vector_find(&((UsageJob *) *job)->to_walk, &(*process)->pid, pid_compare))
                                return (UsageJob *) *job;
        return NULL;
}

int memory_reader_tend(MemoryReader *reader) {
        const Workloads *workloads = &reader->context->inputs->workloads;

        FOREACH(job, reader->running)
                note_if_blocked(reader, workloads_find(workloads, ((UsageJob *) *job)->wish.serial), (UsageJob *) *job);

        for (size_t i = reader->wishes.n;
             i-- > 0 && reader->running.n < JOBS_MAX && jobs_count_timely(&reader->running) < TIMELY_MAX;) {
                UsageWish wish = reader->wishes.items[i];
                Workload *workload = workloads_find(workloads, wish.serial);
                const UsageJob *other = workload ? find_overlap(reader, workload) : NULL;
                int r;

                if (other) {
                        note_if_blocked(reader, workload, other);
                        continue;
                }
                vector_remove(&reader->wishes, i);
                r = workload && workload->processes.n > 0 ? start(reader, workload, wish) : 0;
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
        walks_expire(reader->context->walks, plan->time);
        vector_done(&reader->wishes);

        for (UsageNeed need = USAGE_FOR_FIGURES; need <= USAGE_FOR_MOVE; need++)
                FOREACH(service, plan->services) {
                        UsageWish wish = { service->workload->serial, need };

                        if (service->usage_need == need && !join_running(reader, wish) &&
                            vector_append(&reader->wishes, wish) < 0)
                                return -ENOMEM;
                }
        return memory_reader_tend(reader);
}
