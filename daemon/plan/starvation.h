/* SPDX-License-Identifier: MIT */
/* Says when a service waits for a CPU for much of the time, and whether its rule is the cause. */
#pragma once

#include "plan/plan.h"

#define STARVING "starving"

/* Adds a warning, or a note if it is the service's own quota that holds it back. */
int plan_starvation(ServicePlan *service);
/* That warning, or NULL. */
const Reason *service_starvation(const ServicePlan *service);
/* Whether `accept` names this warning of the service. */
bool service_is_accepted(const Inputs *inputs, const ServicePlan *service, const char *code);
