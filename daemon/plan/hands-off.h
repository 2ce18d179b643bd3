/* SPDX-License-Identifier: MIT */
/* What is said of a service or a device that has been reverted by name, and of a rule that is merely watched. */
#pragma once

#include "plan/threads.h"

void explain_reversion(const Planner *planner, const Reversion *reversion, Reason *ret);
/* Whether a rule that acts decides about threads that this one, which is merely watched, would take. */
bool is_placed_by_another_rule(const ThreadList *list);
/* Releases its threads. */
int plan_reverted_service(const Planner *planner, const ThreadList *list);
/* Turns what the rule would do, which the service's state and reason say, into a mere report. */
int plan_watched_service(const Planner *planner, const ThreadList *list);
