/* SPDX-License-Identifier: MIT */
/* How much CPU time a workload gets, and how long it waits for it.
 *
 * Waiting is time on the clock, so it grows by at most a second each second. A workload that fills its cgroup has both
 * figures from there, at the cost of two files. The others, and all on a kernel without pressure stall information,
 * are put together as task-clocks.h describes. */
#pragma once

#include "workloads/cgroup.h"
#include "workloads/task-clocks.h"

/* Neither ever falls. */
typedef struct CpuTimes {
        usec_t used, waited;
        bool has_waited; /* The kernel has told of waiting at all. */
} CpuTimes;

typedef enum CpuSupply {
        SUPPLY_ENOUGH,
        SUPPLY_STARVING,
        SUPPLY_THROTTLED, /* It waits, but for the quota of its own cgroup or of one above. */
} CpuSupply;

/* A cgroup's counters at the last measurement. */
typedef struct CgroupReading {
        uint32_t path_hash;
        usec_t used, stalled, throttled;
        bool has_used, has_stalled, has_throttled;
} CgroupReading;

typedef struct CpuMeter {
        CpuTimes times;    /* Since it was first measured. */
        double wait_share; /* Of the last period. It is negative where it is unknown. */
        bool knows_use;    /* In that period. It is lost when the figure starts to come from elsewhere. */

        CpuSupply supply;
        double shortage_share; /* The last wait_share that bore `supply` out. */
        usec_t disputed_since; /* The periods from then on have all called for another supply. It may be 0. */

        CgroupReading cgroup;
        TaskClocks tasks;
} CpuMeter;

/* Forgets all but the times, for a workload that has stopped. It is also all that a meter needs at its end. */
void cpu_meter_reset(CpuMeter *meter);
/* Measures the period from the workload's `measured_at` to `time`, and gives what that has added to the times. */
int cpu_meter_measure(CpuMeter *meter, const Workload *workload, const Kernel *kernel, usec_t time, usec_t interval,
                      CpuTimes *ret);
/* Whether the last period had no shortage, although `supply` has yet to follow. */
bool cpu_meter_is_recovering(const CpuMeter *meter);

static inline void cpu_times_add(CpuTimes *sum, const CpuTimes *more) {
        sum->used += more->used;
        sum->waited += more->waited;
        sum->has_waited |= more->has_waited;
}
