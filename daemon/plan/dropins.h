/* SPDX-License-Identifier: MIT */
/* A memory policy can only be set at exec. For a unit, systemd does that, told by a drop-in. */
#pragma once

#include "plan/plan.h"

bool service_takes_drop_in(const ServicePlan *service);
int plan_drop_ins(Plan *plan, const Set *unpinned);
