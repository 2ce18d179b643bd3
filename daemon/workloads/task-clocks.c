/* SPDX-License-Identifier: MIT */
#include "workloads/task-clocks.h"
#include "workloads/match.h"
#include "workloads/workload.h"

/* For each workload and period. */
#define ACTIVE_THREADS_READ 512
#define QUIET_THREADS_READ 128
#define ACTIVE_SHARE 0.01F

static void ticks_done(TaskTicksList *ticks) {
        vector_done(ticks);
}

static void waits_done(ThreadWaits *waits) {
        vector_done(waits);
}

void task_clocks_done(TaskClocks *clocks) {
        ticks_done(&clocks->ticks);
        waits_done(&clocks->waits);
        *clocks = (TaskClocks){};
}

/* Either item may also be a struct that starts with a TaskId. */
static int compare_tasks(const void *a, const void *b) {
        const TaskId *x = a, *y = b;

        return COMPARE(x->pid, y->pid) ?: COMPARE(x->tid, y->tid) ?: COMPARE(x->start, y->start);
}

static uint64_t growth(uint64_t before, uint64_t after) {
        return after - MIN(before, after);
}

static int add_ticks(TaskTicksList *list, pid_t pid, pid_t tid, const ProcessStat *stat) {
        /* A thread's file repeats the children of its whole process. */
        TaskTicks ticks = { { pid, tid, stat->start },
                            stat->own_ticks,
                            tid > 0 ? 0 : stat->cpu_ticks - stat->own_ticks };

        return vector_append(list, ticks);
}

static int read_thread_ticks(const TaskClocks *clocks, const Rule *rule, const Process *process, const Kernel *kernel,
                             TaskTicksList *list) {
        const TaskTicks now = list->items[list->n - 1], *before = vector_find(&clocks->ticks, &now, compare_tasks);
        bool has_run = !before || before->own != now.own;

        FOREACH(thread, process->threads) {
                const TaskTicks *known;
                ProcessStat stat;
                int r;

                if (!rule_matches_thread(rule, thread->name))
                        continue;
                known = has_run ? NULL
                                : vector_find(&clocks->ticks, (&(TaskId){ process->pid, thread->tid, thread->start }),
                                              compare_tasks);
                r = known ? vector_append(list, *known) : thread_read(kernel, process->pid, thread->tid, &stat);
                if (r == FACT_FOUND)
                        r = add_ticks(list, process->pid, thread->tid, &stat);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_ticks(const TaskClocks *clocks, const Workload *workload, const Kernel *kernel, TaskTicksList *list) {
        FOREACH(process, workload->processes) {
                ProcessStat stat;
                int r = process_read(kernel, (*process)->pid, &stat);

                if (r < 0)
                        return r;
                if (r == FACT_ABSENT)
                        continue;
                r = add_ticks(list, (*process)->pid, 0, &stat);
                if (r >= 0 && workload->rule->match.threads)
                        r = read_thread_ticks(clocks, workload->rule, *process, kernel, list);
                if (r < 0)
                        return r;
        }
        return 0;
}

static uint64_t count_new_ticks(const TaskClocks *clocks, const TaskTicksList *list, bool by_thread) {
        uint64_t own = 0, reaped = 0, departed = 0;

        FOREACH(task, *list) {
                const TaskTicks *before = vector_find(&clocks->ticks, task, compare_tasks);
                bool newborn = clocks->boot_ticks > 0 && task->id.start > clocks->boot_ticks;

                /* What a task had used before it joined is not the workload's. */
                if ((task->id.tid > 0) != by_thread || (!before && !newborn))
                        continue;
                own += growth(before ? before->own : 0, task->own);
                reaped += growth(before ? before->reaped : 0, task->reaped);
        }

        /* A child that exits hands all of its time to its parent, also the part that has been counted. */
        FOREACH(task, clocks->ticks)
                if (reaped > 0 && !vector_find(list, task, compare_tasks))
                        departed += task->own + task->reaped;
        return own + growth(departed, reaped);
}

int task_clocks_read_use(TaskClocks *clocks, const Workload *workload, const Kernel *kernel, usec_t *ret) {
        _cleanup_(ticks_done) TaskTicksList list = {};
        uint64_t boot_ticks = kernel_boot_ticks(kernel);
        int r = read_ticks(clocks, workload, kernel, &list);

        if (r < 0)
                return r;
        *ret = count_new_ticks(clocks, &list, workload->rule->match.threads) * USEC_PER_TICK;
        SWAP(clocks->ticks, list);
        clocks->boot_ticks = boot_ticks;
        return 0;
}

void task_clocks_forget_use(TaskClocks *clocks) {
        ticks_done(&clocks->ticks);
        clocks->boot_ticks = 0;
}

static ThreadWait start_wait(const Workload *workload, const Thread *thread, TaskId id) {
        bool newborn = workload->measured_at > 0 && thread->born_at >= workload->measured_at;

        return (ThreadWait){ id, .read_at = newborn ? workload->measured_at : 0 };
}

/* Makes the list that of the workload's present threads, and says which of them are likely to want a CPU. */
static int follow_threads(TaskClocks *clocks, const Workload *workload) {
        _cleanup_(waits_done) ThreadWaits waits = {};
        const ThreadWaits *before = &clocks->waits;
        size_t i = 0;

        FOREACH(process, workload->processes)
                FOREACH(thread, (*process)->threads) {
                        TaskId id = { (*process)->pid, thread->tid, thread->start };
                        ThreadWait wait;

                        if (!rule_matches_thread(workload->rule, thread->name))
                                continue;
                        while (i < before->n && compare_tasks(&before->items[i], &id) < 0)
                                i++;
                        wait = i < before->n && compare_tasks(&before->items[i], &id) == 0
                                       ? before->items[i]
                                       : start_wait(workload, thread, id);
                        wait.active = thread->running || wait.run_share + wait.wait_share >= ACTIVE_SHARE ||
                                      (thread->busy && !wait.has_shares);
                        if (vector_append(&waits, wait) < 0)
                                return -ENOMEM;
                }
        SWAP(clocks->waits, waits);
        return 0;
}

static int read_wait(const TaskClocks *clocks, ThreadWait *wait, const Kernel *kernel) {
        usec_t time = kernel_now(kernel), period = growth(MAX(wait->read_at, clocks->idle_at), time);
        Schedstat seen = wait->seen;
        int r = thread_read_schedstat(kernel, wait->id.pid, wait->id.tid, &seen);

        if (r < 0)
                return r;
        wait->has_shares = r == FACT_FOUND && wait->read_at > 0 && period > 0;
        wait->run_share = wait->has_shares ? (float) growth(wait->seen.ran, seen.ran) / (float) period : 0;
        wait->wait_share = wait->has_shares ? (float) growth(wait->seen.waited, seen.waited) / (float) period : 0;
        wait->seen = seen;
        wait->read_at = r == FACT_FOUND ? time : 0;
        return 0;
}

static int sweep_waits(TaskClocks *clocks, const Kernel *kernel, bool active) {
        size_t *next = active ? &clocks->next_active : &clocks->next_quiet, first = *next;
        unsigned left = active ? ACTIVE_THREADS_READ : QUIET_THREADS_READ;

        for (size_t step = 0; step < clocks->waits.n && left > 0; step++) {
                size_t i = (first + step) % clocks->waits.n;
                int r;

                if (clocks->waits.items[i].active != active)
                        continue;
                r = read_wait(clocks, &clocks->waits.items[i], kernel);
                if (r < 0)
                        return r;
                left--;
                *next = i + 1;
        }
        return 0;
}

int task_clocks_read_wait(TaskClocks *clocks, const Workload *workload, const Kernel *kernel, double *ret) {
        double running = 0, waiting = 0;
        bool known = false;
        int r;

        r = follow_threads(clocks, workload);
        if (r < 0)
                return r;
        r = sweep_waits(clocks, kernel, true);
        if (r < 0)
                return r;
        r = sweep_waits(clocks, kernel, false);
        if (r < 0)
                return r;

        FOREACH(wait, clocks->waits) {
                known |= wait->has_shares;
                running += wait->run_share;
                waiting += wait->wait_share;
        }
        /* This is the wait of an average thread among those that want a CPU. The plain sum would make a hundred
         * threads that each wait a little look like one that never runs. */
        *ret = known ? waiting / MAX(running + waiting, 1) : -1;
        return 0;
}

void task_clocks_note_idle(TaskClocks *clocks, usec_t time) {
        clocks->idle_at = time;
}

bool task_clocks_tell_of_waits(const TaskClocks *clocks) {
        FOREACH(wait, clocks->waits)
                if (wait->read_at > 0)
                        return true;
        return false;
}
