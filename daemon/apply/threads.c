/* SPDX-License-Identifier: MIT */
/* The actuator for threads. workloads/descent.h says how their originals are kept. */

#include "apply/thread-history.h"

typedef enum MoveOutcome {
        THREAD_MOVED,
        THREAD_CHANGED, /* It has gone, or has chosen its own CPUs since it was read. */
        THREAD_REFUSED,
} MoveOutcome;

static ProcessTable *table_of(const Applier *applier) {
        return &applier->inputs->workloads.table;
}

static int announce_moves(Applier *applier) {
        _cleanup_(provenance_unrefp) Provenance *shared = NULL;
        usec_t time = kernel_now(applier->inputs->host.kernel);

        FOREACH(move, applier->plan->thread_moves) {
                Provenance values = { .given = move->service ? (PackedSet *) move->cpus : NULL,
                                      .doubtful = thread_move_is_inexact(move),
                                      .since = time };
                int r = thread_announce_move(table_of(applier), move->process, move->thread, values, &shared);

                if (r < 0)
                        return r;
                applier->n_announced++;
        }
        return 0;
}

/* The call takes a number, which nothing reserves, so this looks just before it. */
static int is_as_planned(const Kernel *kernel, const ThreadMove *move) {
        ProcessStat stat;
        Set cpus;
        int r;

        r = thread_read(kernel, move->process->pid, move->thread->tid, &stat);
        if (r != FACT_FOUND || stat.start != move->thread->start)
                return MIN(r, 0);
        r = thread_get_affinity(kernel, move->process->pid, move->thread->tid, &cpus);
        return r == FACT_FOUND ? packed_is(move->thread->affinity, &cpus) : r;
}

static int write_affinity(const Kernel *kernel, const ThreadMove *move, const Set *cpus) {
        int r = is_as_planned(kernel, move);

        if (r <= 0)
                return r < 0 ? r : -ESRCH;
        return thread_set_affinity(kernel, move->process->pid, move->thread->tid, cpus);
}

static void note_refusal(Applier *applier, const ThreadMove *move, int error) {
        bool is_new = move->thread->refusal != -error;

        applier->history->refused_writes += is_new;
        applier->outdated |= is_new;
        applier->n_failed++;
        shortfalls_add(applier->shortfalls, "the kernel refused to put thread %d (%s) back on %s: %s",
                       move->thread->tid, move->thread->name, DESCRIBE_CPUS(unpack(move->cpus)), strerror(-error));
}

/* Returns a MoveOutcome. */
static int move_thread(Applier *applier, const ThreadMove *move) {
        Set cpus = unpack(move->cpus);
        int r = write_affinity(applier->inputs->host.kernel, move, &cpus);

        if (r >= 0) {
                applier->history->thread_moves++;
                applier->n_moved++;
                applier->outdated = true;
                return thread_confirm_move(table_of(applier), move->process, move->thread, cpus);
        }

        if (r != -ESRCH && !is_shortage(r)) {
                note_refusal(applier, move, r);
                thread_withdraw_move(table_of(applier), move->process, move->thread, -r);
                return THREAD_REFUSED;
        }
        applier->outdated = true;
        thread_withdraw_move(table_of(applier), move->process, move->thread, 0);
        return r == -ESRCH ? THREAD_CHANGED : r;
}

/* Returns a MoveOutcome. */
static int move_and_gather(Applier *applier, const ThreadMove *move, ThreadGroups *groups) {
        ThreadBefore before = { unpack(move->thread->affinity), move->thread->owner };
        int r = move_thread(applier, move);

        return r == THREAD_MOVED && thread_groups_add(groups, applier, move, &before) < 0 ? -ENOMEM : r;
}

static int release_threads(Applier *applier) {
        _cleanup_(thread_groups_done) ThreadGroups groups = {};
        int r, error = 0;

        for (size_t i = 0; i < applier->n_announced; i++) {
                const ThreadMove *move = &applier->plan->thread_moves.items[i];

                r = move->service ? THREAD_CHANGED : move_and_gather(applier, move, &groups);
                error = MIN(error, r);
        }
        r = thread_groups_tell(&groups, applier);
        return MIN(error, r);
}

static int place_threads(Applier *applier) {
        _cleanup_(thread_groups_done) ThreadGroups groups = {};
        const Plan *plan = applier->plan;
        unsigned *n_moved = applier->results.threads_moved;
        int r, error = 0;

        for (size_t i = 0; i < applier->n_announced; i++) {
                const ThreadMove *move = &plan->thread_moves.items[i];

                if (!move->service)
                        continue;
                if (applier->store_error < 0) {
                        thread_withdraw_move(table_of(applier), move->process, move->thread, 0);
                        continue;
                }
                /* The moves of one service follow each other. */
                r = groups.n > 0 && groups.items[0].service != move->service ? thread_groups_tell(&groups, applier) : 0;
                error = MIN(error, r);
                r = move_and_gather(applier, move, &groups);
                error = MIN(error, r);
                n_moved[move->service - plan->services.items] += r == THREAD_MOVED;
        }
        r = thread_groups_tell(&groups, applier);
        error = MIN(error, r);

        for (size_t i = 0; i < plan->services.n && error >= 0; i++)
                if (service_is_held_back(&plan->services.items[i]) &&
                    service_is_unreported(&plan->services.items[i], applier->memory, n_moved[i]))
                        error = tell_held_back(applier, &plan->services.items[i]);
        return error;
}

const Actuator thread_actuator = { WRITES_THREADS, announce_moves, release_threads, place_threads };
