/* SPDX-License-Identifier: MIT */
#pragma once

#include "plan/plan.h"

/* XPS, RPS and NAPI threads, to suit the planned interrupts. */
int plan_steering(const World *world, Plan *plan);
