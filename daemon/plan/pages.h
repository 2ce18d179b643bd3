/* SPDX-License-Identifier: MIT */
/* When to look at a workload's memory, and when to move it. */
#pragma once

#include "plan/planner.h"

#define PAGES_WORTH_MOVING MIB
#define PAGES_RETRY_AFTER USEC_PER_MINUTE
#define PAGES_ATTEMPTS_MAX 3

/* UINT64_MAX if there is no reading of these processes since their pages last moved. */
usec_t usage_age(const Planner *planner, const ServicePlan *service);
/* For how long a look that nothing urgent calls for has to wait. Each process has its own rest besides, but a
 * thousand of them would still keep a CPU busy. */
usec_t usage_rest(const Workload *workload);
void need_usage(ServicePlan *service, UsageNeed need);

/* For a service whose threads are on its CPUs, or are about to be. `brings_memory` says that a process
 * with memory of its own is among those that move now. */
int plan_pages(const Planner *planner, ServicePlan *service, bool brings_memory);
/* For every service. */
int plan_figures(const Planner *planner, ServicePlan *service);
