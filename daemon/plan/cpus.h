/* SPDX-License-Identifier: MIT */
/* Which CPUs each device and each service may use. */
#pragma once

#include "plan/plan.h"

#define EXCLUSIONS_MAX 8

/* CPUs that are ruled out, and by what. */
typedef struct Exclusion {
        Set cpus;
        Reason why;
} Exclusion;

/* All but other rules' exclusive CPUs. Returns how many there are. */
size_t cpus_exclusions(const World *world, bool for_irqs, bool hard, Exclusion ret[static EXCLUSIONS_MAX]);
Set cpus_usable(const World *world, const Plan *plan, bool for_irqs, const Choice *choice);
/* The next best CPUs after `tried`: the rest of their nodes, then of their sockets, then the nearest nodes. */
Set cpus_widen(const Topology *topology, Set nodes, Set tried, Set usable);

/* Fills in every Choice, and the reservations. */
int plan_cpus(const World *world, Plan *plan);
