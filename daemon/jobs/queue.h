/* SPDX-License-Identifier: MIT */
/* Whatever can block runs as a job, on a thread of its own.
 *
 * A job takes values and returns values: while it runs it touches nothing but itself and the Kernel. The
 * loop never waits for one. A job that is stuck in the kernel keeps its thread and nothing else, and may
 * outlive the queue. The files beside this one each own one kind of job, and bound how many there are. */
#pragma once

#include <stdatomic.h>

#include "kernel/kernel.h"

/* After this long a job is taken to be stuck, and others go ahead of it. */
#define JOB_PATIENCE (2 * USEC_PER_SEC)

typedef struct Job Job;
typedef struct JobQueue JobQueue;

typedef struct JobType {
        void (*run)(Job *job);                   /* On its thread. */
        int (*finish)(Job *job, void *userdata); /* On the loop, also after a cancellation. */
        void (*free)(Job *job);                  /* On either. */
} JobType;

/* The first member of each kind's own structure. */
struct Job {
        const JobType *type;
        void *userdata;
        Kernel *kernel;
        usec_t started;
        atomic_bool cancelled; /* A job that can stop early looks at this. */

        JobQueue *queue;
        Job *next;
};

int job_queue_new(Kernel *kernel, JobQueue **ret);
/* Abandons the jobs that have not finished, after giving those that were cancelled a moment to stop. */
JobQueue *job_queue_free(JobQueue *queue);
/* It is readable while there is something to collect. */
int job_queue_fd(const JobQueue *queue);
/* Finishes the jobs that have run. Returns the first failure of any. */
int job_queue_collect(JobQueue *queue);

/* After a failure, the job is still the caller's. */
int job_start(JobQueue *queue, Job *job, const JobType *type, void *userdata);

static inline bool job_is_overdue(const Job *job) {
        return kernel_now(job->kernel) >= job->started + JOB_PATIENCE;
}
