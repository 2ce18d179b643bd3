/* SPDX-License-Identifier: MIT */
/* What a plan would change about services, summed up for people. A Status says only where things belong. */
#pragma once

#include "plan/plan.h"

/* The threads of one service that would move, or those of one unit or cgroup that would be released. */
typedef struct ServiceChange {
        char *name;
        const char *reason;
        unsigned n_threads;
        PackedSet *from, *to; /* Of all of them together. */
} ServiceChange;

typedef VECTOR(ServiceChange) ServiceChanges;

/* It points into the plan and its inputs. */
typedef struct PlanChanges {
        ServiceChanges moves, releases;
        Strings drop_in_removals;
        size_t n_steering_restores;
} PlanChanges;

int plan_changes_collect(const Inputs *inputs, const Plan *plan, PlanChanges *changes);
void plan_changes_done(PlanChanges *changes);
