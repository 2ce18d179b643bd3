/* SPDX-License-Identifier: MIT */
/* Planning without the daemon. What it leaves to its workers is done here in line, so all of these may block. */
#pragma once

#include "plan/plan.h"

/* A walk of page tables disturbs a process, and nothing here knows when the last one was. So what may be run in a
 * loop does without. */
typedef enum MemoryDepth {
        MEMORY_POLICIES,
        MEMORY_PAGES,
} MemoryDepth;

/* Reads what is stale, and runs queries until no answer is pending. */
int offline_refresh(Inputs *inputs);
/* Plans on the inputs as they are, and writes nothing. A plan that is in `plan` is replaced. */
int offline_plan(const Inputs *inputs, PlanMemory *memory, Plan *plan);
/* Reads the host anew, and plans with the measurements that the planner asks for. */
int offline_measure_and_plan(Inputs *inputs, MemoryDepth depth, PlanMemory *memory, Plan *plan);
