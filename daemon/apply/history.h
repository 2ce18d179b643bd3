/* SPDX-License-Identifier: MIT */
/* What has been done: the journal's entries, the recent moves, and running totals.
 *
 * The journal is the record, and `numatunectl history` reads it back. An entry is a placement, which tells of a change
 * to the machine, or a note, which helps to explain one. The last placements are also kept here, for the bus and for
 * hosts without a journal. */
#pragma once

#include "apply/causes.h"
#include "apply/rule-changes.h"

#define HISTORY_MAX 256
#define IRQBALANCE_UNIT "irqbalance.service"

typedef struct History {
        VECTOR(Placement) placements; /* The newest comes last. */
        uint64_t n_placements;
        uint64_t irq_moves[N_CAUSES], thread_moves, refused_writes, pages_moved, passes;
        uint64_t repairs;
        usec_t repair_last, repair_total; /* From an event to the end of the pass that moved something. */
        Strings said;

        Causes causes;
        Streams streams;
        KnownRules known_rules;
} History;

/* What keeps an undo from being exact, in sentences. */
typedef struct Shortfalls {
        Strings messages;
        bool more; /* There are further ones, past the limit. */
} Shortfalls;

void history_done(History *history);

/* Writes one entry to the journal, and keeps a copy unless it is a note. `cpus` are all that the subject now has, or
 * NULL. For example:
 *
 *     history_add(history, &(Placement){ ABOUT_WORKLOAD(workload), .cause = CAUSE_TRIAL, .message = text }, NULL); */
int history_add(History *history, const Placement *placement, const char *cpus);
/* The same for an entry that may be one of a stream. `time` is of the kernel's clock. */
int history_add_routine(History *history, const Placement *placement, const char *cpus, const Routine *routine,
                        usec_t time);
/* Writes a note, with this as its message. */
void history_note(const Placement *placement, const char *format, ...) _printf_(2, 3);
/* `sources` are the nodes that the pages could be taken from. */
int history_add_pages(History *history, const Inputs *inputs, const Workload *workload, uint64_t bytes, Set sources,
                      Set nodes);

/* Writes the sums that are due, and must come after each pass. The deadline is 0 if nothing waits. */
int history_tend(History *history, const Inputs *inputs);
usec_t history_deadline(const History *history);
/* Writes all that waits, for the daemon's last moments. */
void history_flush(History *history, const Inputs *inputs);

void history_add_repair(History *history, usec_t duration);
/* For what would otherwise be logged in every pass. */
void history_say_once(History *history, int level, const char *format, ...) _printf_(3, 4);

void shortfalls_done(Shortfalls *shortfalls);
/* NULL `shortfalls` takes nothing. One that there is no memory for still counts. */
void shortfalls_add(Shortfalls *shortfalls, const char *format, ...) _printf_(2, 3);

static inline bool shortfalls_any(const Shortfalls *shortfalls) {
        return shortfalls->messages.n > 0 || shortfalls->more;
}
