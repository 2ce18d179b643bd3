/* SPDX-License-Identifier: MIT */
/* What has been done: the journal's lines, the recent moves, and running totals. */
#pragma once

#include "base/subject.h"
#include "plan/plan.h"

#define HISTORY_MAX 256

/* One decision about a device or a service, however many interrupts or threads it moved. */
typedef struct Placement {
        usec_t time; /* Of the wall clock. */
        SubjectKind kind;
        Cause cause;
        const char *subject, *message;
        const char *detail; /* The first few of the moves. */
} Placement;

typedef struct History {
        VECTOR(Placement) placements; /* The newest comes last. */
        uint64_t n_placements;
        uint64_t irq_moves[N_CAUSES], thread_moves, refused_writes, pages_moved, passes;
        uint64_t repairs;
        usec_t repair_last, repair_total; /* From an event to the end of the pass that moved something. */
        Strings said;
} History;

/* What keeps an undo from being exact, in sentences. */
typedef struct Shortfalls {
        Strings messages;
        bool more; /* There are further ones, past the limit. */
} Shortfalls;

void history_done(History *history);
/* Writes one line to the journal, and keeps a copy of the placement. */
int history_add(History *history, const Placement *placement, const char *cpus);
void history_add_repair(History *history, usec_t duration);
/* For what would otherwise be logged in every pass. */
void history_say_once(History *history, int level, const char *format, ...) _printf_(3, 4);

void shortfalls_done(Shortfalls *shortfalls);
/* NULL `shortfalls` takes nothing. One that there is no memory for still counts. */
void shortfalls_add(Shortfalls *shortfalls, const char *format, ...) _printf_(2, 3);

static inline bool shortfalls_any(const Shortfalls *shortfalls) {
        return shortfalls->messages.n > 0 || shortfalls->more;
}

/* "CPUs 4-7", or "56 CPUs" where the list would drown the sentence. */
char *describe_cpus(Set cpus, char buffer[static 64]);
#define DESCRIBE_CPUS(cpus) describe_cpus((cpus), (char[64]){})
