/* SPDX-License-Identifier: MIT */
/* Fills a Status in from the daemon's state. Only the build*.c files know that state. */
#pragma once

#include "apply/history.h"
#include "plan/plan.h"
#include "status/status.h"
#include "status/survey.h"

/* What only the daemon knows about itself. */
typedef struct DaemonStatus {
        Mode mode;
        int store_error;          /* Why the state cannot be saved. */
        int irq_error;            /* Why interrupts cannot be moved. */
        const History *history;   /* NULL without a daemon. */
        Survey *survey;           /* What earlier reports have found out. NULL without a daemon. */
        uint64_t moving_workload; /* The serial of the one whose pages are under way, or 0. */
        uint64_t moving_bytes;    /* How far that move has come. */
} DaemonStatus;

/* The plan must be of these inputs and this memory. Nothing is planned or changed. What the daemon only sweeps is read
 * afresh, except for STATUS_OUTLINE: interrupts' affinities and counts, the memory of nodes and cgroups, and the
 * survey. */
int status_build(const Inputs *inputs, const PlanMemory *memory, const Plan *plan, const DaemonStatus *daemon,
                 StatusDetail detail, const Status **ret);

/* The result borrows the placement's texts, which are not escaped. */
StatusPlacement status_draft_placement(const Placement *placement);
