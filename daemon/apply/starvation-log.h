/* SPDX-License-Identifier: MIT */
/* Tells the journal when a service starts to starve, and when that ends. */
#pragma once

#include "apply/history.h"

typedef struct Starvation {
        uint64_t serial; /* Of the workload, which may be gone by the end. */
        char *title;
        usec_t since;
        bool lasts; /* The plan in hand still has it. */
} Starvation;

typedef VECTOR(Starvation) StarvationLog; /* Those whose end is still to be told, by serial. */

void starvation_log_done(StarvationLog *log);
int starvation_log_follow(StarvationLog *log, const Inputs *inputs, const Plan *plan);
