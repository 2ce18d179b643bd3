/* SPDX-License-Identifier: MIT */
/* Decides when the next reader may be answered, so that readers cannot keep the daemon busy.
 *
 * Each answer has to be paid off by a rest of several times its cost. Readers may run up some debt before anybody
 * waits: a little while they come on each other's heels, and seconds of work while there is only one of them. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

typedef struct Pacer {
        usec_t paid_at;       /* when all answers so far will have been paid off */
        usec_t crowd_paid_at; /* the same for those that were given to a crowd */
        usec_t crowded_until;
} Pacer;

/* Two readers have been seen at once. */
void pacer_note_crowd(Pacer *pacer, usec_t time);
/* An answer that was finished at `time` took `cost` of CPU time. */
void pacer_charge(Pacer *pacer, usec_t time, usec_t cost);
/* The earliest time for the next answer. */
usec_t pacer_next(const Pacer *pacer);
