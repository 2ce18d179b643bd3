/* SPDX-License-Identifier: MIT */
/* Fills a Status in from the daemon's state. Only the build*.c files know that state. */
#pragma once

#include "plan/plan.h"
#include "status/status.h"

/* What only the daemon knows about itself. */
typedef struct DaemonStatus {
        Mode mode;
        int store_error; /* why the state cannot be saved */
        int irq_error;   /* why interrupts cannot be moved */
} DaemonStatus;

/* The plan must be of this world. Nothing is planned or changed, and only cgroups' memory totals are read. */
int status_build(const World *world, const Plan *plan, const DaemonStatus *daemon, StatusDetail detail,
                 const Status **ret);

/* The result borrows the placement's texts, which are not escaped. */
StatusPlacement status_draft_placement(const Placement *placement);
