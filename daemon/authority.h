/* SPDX-License-Identifier: MIT */
/* What this daemon may write. That follows from its options, the rules and the state, and from the lock:
 * only its holder writes to the machine or to the state file. */
#pragma once

#include "plan/plan.h"
#include "status/status.h"

typedef struct Options {
        const char *config, *root;
        bool oneshot, dry_run, revert;
} Options;

typedef struct Authority {
        Options options;
        Mode mode;
        int lock;
        int lock_error; /* Why it only watches although it should act. */
        int irq_error;  /* Why interrupts cannot be moved. */
} Authority;

#define AUTHORITY_CLOSED ((Authority){ .lock = -1 })

/* Taking the lock reads the state anew. Logs its failures. */
int authority_take_lock(Authority *authority, Inputs *inputs);
void authority_done(Authority *authority);
/* Works the mode out again, and logs a change. */
void authority_update(Authority *authority, Inputs *inputs);
/* `irqs_once` places interrupts although irqbalance.service is stopped. */
Writes authority_writes(const Authority *authority, bool irqs_once);

static inline bool authority_is_acting(const Authority *authority) {
        return authority->mode == MODE_ACTING || authority->mode == MODE_HALTED;
}

static inline bool authority_is_watching(const Authority *authority) {
        return authority->mode == MODE_WATCHING || authority->mode == MODE_UNSAFE;
}
