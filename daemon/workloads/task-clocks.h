/* SPDX-License-Identifier: MIT */
/* CPU time and waiting, put together from single processes and threads where no cgroup keeps the sum.
 *
 * Each task is held against its own last reading, so one that comes or goes never bends the result. Both vectors are
 * sorted by process and thread. */
#pragma once

#include "workloads/processes.h"

typedef struct TaskId {
        pid_t pid, tid; /* A whole process has no tid. */
        uint64_t start;
} TaskId;

typedef struct TaskTicks {
        TaskId id;
        uint64_t own, reaped; /* The second is the time of the children that it has waited for. */
} TaskTicks;

typedef VECTOR(TaskTicks) TaskTicksList;

typedef struct ThreadWait {
        TaskId id;
        Schedstat seen;
        usec_t read_at;              /* 0 until it has had its turn. */
        float run_share, wait_share; /* Of the time between its last two readings. */
        bool has_shares;
        bool active; /* It is likely to want a CPU, and so comes first. */
} ThreadWait;

typedef VECTOR(ThreadWait) ThreadWaits;

typedef struct TaskClocks {
        TaskTicksList ticks;
        uint64_t boot_ticks; /* When they were read, or 0. */

        ThreadWaits waits;
        size_t next_active, next_quiet; /* Where the two sweeps over them go on. */
        usec_t idle_at;                 /* The end of the last period in which nothing ran. */
} TaskClocks;

void task_clocks_done(TaskClocks *clocks);

/* Gives the CPU time that the workload has used since the last call, and 0 at the first. */
int task_clocks_read_use(TaskClocks *clocks, const Workload *workload, const Kernel *kernel, usec_t *ret);
/* For a period that is counted elsewhere. The next call is a first one again. */
void task_clocks_forget_use(TaskClocks *clocks);
/* Gives the share of the time for which its threads wait for a CPU. It reads a bounded number of them, and the others
 * are taken to go on as before. The share is negative until a thread has been read twice. */
int task_clocks_read_wait(TaskClocks *clocks, const Workload *workload, const Kernel *kernel, double *ret);
/* Stands in for that after a period in which nothing ran, and reads nothing. */
void task_clocks_note_idle(TaskClocks *clocks, usec_t time);
/* Whether the kernel had the file for any of its threads. */
bool task_clocks_tell_of_waits(const TaskClocks *clocks);
