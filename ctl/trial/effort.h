/* SPDX-License-Identifier: MIT */
/* How long a service runs, and how long it waits for a CPU. */
#pragma once

#include "base/clock.h"
#include "kernel/process.h"

/* The processes in and below the cgroups, and the pids with their descendants. */
typedef struct Members {
        Strings cgroups;
        Pids pids;
} Members;

typedef struct ThreadTimes {
        pid_t tid;
        uint64_t running, waiting; /* In nanoseconds. */
} ThreadTimes;

typedef struct EffortSample {
        usec_t time;
        VECTOR(ThreadTimes) threads; /* By tid. */
        /* A cgroup's count takes in the threads that come and go between two samples. */
        bool has_total;
        usec_t total_running;
} EffortSample;

/* In CPUs: seconds for each second. */
typedef struct Effort {
        double running, waiting;
} Effort;

void members_done(Members *members);

/* Gives -ENODATA if the kernel shows the times of none of the threads. */
int effort_sample(const Kernel *kernel, const Members *members, EffortSample *ret);
void effort_sample_done(EffortSample *sample);
Effort effort_between(const EffortSample *first, const EffortSample *second);
