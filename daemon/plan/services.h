/* SPDX-License-Identifier: MIT */
/* Placing services: services.c decides about threads, and guards.c refuses what would do harm. */
#pragma once

#include "plan/plan.h"

int plan_services(const World *world, Plan *plan);

int service_warn(ServicePlan *service, const char *code, const char *format, ...) _printf_(3, 4);

/* Each returns false, with the service's state and reason set, if its threads must stay for now.
 * `demand` is the CPU use, by CPU, of the services that are already admitted. */
bool guard_cpu_use(ServicePlan *service, const double *demand, double own_use);
bool guard_stuck_memory(const World *world, ServicePlan *service, Set current_cpus);

/* These settle the policy and the pages to move, with warnings. */
int plan_memory_policy(const World *world, ServicePlan *service);
int plan_page_moves(const World *world, ServicePlan *service);
