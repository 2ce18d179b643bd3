/* SPDX-License-Identifier: MIT */
/* Recent moves, and running totals. Both start over with the daemon. */
#pragma once

#include "base/clock.h"
#include "base/vector.h"

#define HISTORY_MAX 256

typedef enum Cause {
        CAUSE_START,
        CAUSE_EVENT,
        CAUSE_RULES,
        CAUSE_DRIFT,
        CAUSE_LOAD,
        CAUSE_REVERT,
        N_CAUSES,
} Cause;

/* One decision about a device or a service, however many interrupts or threads it moved. */
typedef struct Placement {
        usec_t time;      /* of the wall clock */
        const char *kind; /* "device" or "service" */
        char *subject;
        Cause cause;
        char *message;
        char *detail; /* the first few of the moves */
} Placement;

typedef struct History {
        VECTOR(Placement) placements; /* the newest last */
        uint64_t n_placements;
        uint64_t irq_moves[N_CAUSES], thread_moves, refused_writes, pages_moved, passes;
        uint64_t repairs;
        usec_t repair_last, repair_total; /* from an event to the end of the pass that moved something */
} History;

const char *cause_name(Cause cause);
int history_add(History *history, const char *kind, const char *subject, Cause cause, const char *message,
                const char *detail);
void history_done(History *history);
