/* SPDX-License-Identifier: MIT */
#include "workloads/cpu-meter.h"
#include "workloads/workload.h"

/* The gap between the two keeps a service at the edge from starting and stopping all day. */
#define SHORTAGE_BEGINS 0.4
#define SHORTAGE_ENDS 0.2
#define PATIENCE_MIN (2 * USEC_PER_SEC)

/* The time between two measurements, and what was found for it. */
typedef struct Period {
        const CpuMeter *meter;
        const Workload *workload;
        const Kernel *kernel;
        CgroupReading before, after;
        usec_t length; /* 0 for the first. */
        usec_t used;
        double wait_share;
} Period;

void cpu_meter_reset(CpuMeter *meter) {
        task_clocks_done(&meter->tasks);
        *meter = (CpuMeter){ .times = meter->times, .wait_share = -1 };
}

bool cpu_meter_is_recovering(const CpuMeter *meter) {
        return meter->supply != SUPPLY_ENOUGH && meter->wait_share < SHORTAGE_ENDS;
}

/* A unit that restarts gets a new cgroup, whose counters start over. */
static usec_t counter_growth(usec_t before, usec_t after) {
        return after >= before ? after - before : after;
}

static bool fills_cgroup(const Workload *workload) {
        return workload->whole && !workload->rule->match.threads;
}

static int read_use(Period *period, TaskClocks *tasks) {
        const Workload *workload = period->workload;
        int r = fills_cgroup(workload) ? cgroup_read_cpu_time(period->kernel, workload->cgroup, &period->after.used)
                                       : FACT_ABSENT;

        if (r < 0)
                return r;
        if (r == FACT_ABSENT)
                return task_clocks_read_use(tasks, workload, period->kernel, &period->used);

        task_clocks_forget_use(tasks);
        period->after.has_used = true;
        period->used = period->before.has_used ? counter_growth(period->before.used, period->after.used) : 0;
        return 0;
}

static int read_wait(Period *period, TaskClocks *tasks) {
        const Workload *workload = period->workload;
        CpuPressure pressure;
        int r = fills_cgroup(workload) ? cgroup_read_pressure(period->kernel, workload->cgroup, &pressure)
                                       : FACT_ABSENT;

        if (r < 0)
                return r;
        if (r == FACT_FOUND) {
                period->after.has_stalled = true;
                period->after.stalled = pressure.total;
                period->wait_share = period->before.has_stalled && period->length > 0
                                             ? (double) counter_growth(period->before.stalled, pressure.total) /
                                                       (double) period->length
                                             : pressure.recent_share;
                period->wait_share = MIN(period->wait_share, 1);
                return 0;
        }

        /* The kernel books a wait when it ends, so threads that have not run have nothing new to tell. One that is
         * known to be short of CPU time may merely have got less than a tick. */
        if (period->length == 0 || period->used > 0 || period->meter->wait_share >= SHORTAGE_ENDS)
                return task_clocks_read_wait(tasks, workload, period->kernel, &period->wait_share);
        task_clocks_note_idle(tasks, workload->measured_at + period->length);
        period->wait_share = task_clocks_tell_of_waits(tasks) ? 0 : -1;
        return 0;
}

static bool is_short(const Period *period) {
        return period->wait_share >= (period->meter->supply == SUPPLY_ENOUGH ? SHORTAGE_BEGINS : SHORTAGE_ENDS);
}

/* To the kernel, a thread that has used its quota up waits like any other. */
static CpuSupply judge_supply(const Period *period) {
        double waited =
                period->length > 0 ? period->wait_share * (double) period->length : (double) period->after.stalled;
        usec_t throttled = counter_growth(period->before.throttled, period->after.throttled);

        if (!is_short(period))
                return SUPPLY_ENOUGH;
        return throttled > 0 && (double) throttled >= waited / 2 ? SUPPLY_THROTTLED : SUPPLY_STARVING;
}

/* A new supply has to last for two intervals. Only the kernel's own average, which the first measurement goes by,
 * has lasted already. */
static void follow_supply(CpuMeter *meter, const Period *period, usec_t interval) {
        usec_t start = period->workload->measured_at;
        CpuSupply supply = judge_supply(period);
        bool cause_is_known = supply == SUPPLY_ENOUGH || period->before.has_throttled;

        if (supply != meter->supply && period->length > 0) {
                meter->disputed_since = meter->disputed_since ?: start;
                if (!cause_is_known ||
                    start + period->length < meter->disputed_since + MAX(interval * 3 / 2, PATIENCE_MIN))
                        return;
        }
        meter->supply = supply;
        meter->shortage_share = period->wait_share;
        meter->disputed_since = 0;
}

int cpu_meter_measure(CpuMeter *meter, const Workload *workload, const Kernel *kernel, usec_t time, usec_t interval,
                      CpuTimes *ret) {
        Period period = { meter, workload, kernel, .after.path_hash = text_hash(TEXT_HASH_START, workload->cgroup) };
        int r;

        if (meter->cgroup.path_hash == period.after.path_hash)
                period.before = meter->cgroup;
        if (workload->measured_at > 0)
                period.length = time - workload->measured_at;

        r = read_use(&period, &meter->tasks);
        if (r < 0)
                return r;
        r = read_wait(&period, &meter->tasks);
        if (r < 0)
                return r;
        period.after.has_throttled = is_short(&period);
        r = is_short(&period) ? cgroup_read_throttled_time(kernel, workload->cgroup, &period.after.throttled) : 0;
        if (r < 0)
                return r;

        *ret = (CpuTimes){ period.used, (usec_t) (MAX(period.wait_share, 0) * (double) period.length + 0.5),
                           period.wait_share >= 0 };
        follow_supply(meter, &period, interval);
        cpu_times_add(&meter->times, ret);
        meter->wait_share = period.wait_share;
        meter->knows_use = period.before.has_used == period.after.has_used;
        meter->cgroup = period.after;
        return 0;
}
