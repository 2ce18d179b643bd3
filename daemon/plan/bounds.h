/* SPDX-License-Identifier: MIT */
/* What cgroups leave to a service. A rule chooses within that, because the kernel would refuse the rest. */
#pragma once

#include "plan/planner.h"

typedef struct Bounds {
        Set cpus, nodes;
} Bounds;

/* What a unit would start with, during the boot and the shutdown or between them. It takes NULL. */
Bounds bounds_of_unit(const Planner *planner, const Unit *unit, bool at_startup);
/* What any of its threads may use, or else what it would start with. */
Bounds bounds_of_workload(const Planner *planner, const Workload *workload);
/* The CPUs that a thread has within these if nobody pins it. */
Set bounds_default_cpus(const Planner *planner, Set cpus);

/* Whether a choice of these CPUs keeps the service off any that it could have without the rule. */
bool bounds_are_narrowed(const Planner *planner, const Workload *workload, Set cpus);

/* Cuts `*cpus` to the bounds, and notes them in the choice. That is a conflict if it leaves none. */
int bounds_confine(const Planner *planner, const Workload *workload, Set *cpus, Choice *choice);
/* Makes the choice a conflict, because the rule's memory policy has none of the nodes that are left to it. */
void bounds_refuse_policy(const Planner *planner, const Workload *workload, Set nodes, Choice *choice);
