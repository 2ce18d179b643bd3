/* SPDX-License-Identifier: MIT */
/* What a trial changes about a plan, and what a plan says about the trial. undo/trial.h describes the stages. */
#pragma once

#include "plan/planner.h"

/* The last step that concerns threads. It holds the moves back that have to wait, and adds those that undo. */
int plan_trial(const Planner *planner);

static inline bool is_on_trial(const Planner *planner, const Workload *workload) {
        return workload->rule == planner->inputs->undo.trial.rule;
}

/* Whether the workload's pages have to stay for now, because their shares are being read or restored. */
bool trial_holds_pages(const Planner *planner, const Workload *workload);
/* Whether they have to move at once, because a measurement waits for them. */
bool trial_awaits_pages(const Planner *planner, const Workload *workload);
/* The CPUs that the workload had before the trial took it away from them, while it is on its way back. It gets the
 * same cores again, and is no newcomer to the guards. */
Set trial_earlier_cpus(const Planner *planner, const Workload *workload);

typedef enum TrialProgress {
        TRIAL_UNSETTLED, /* The reason says what is awaited. */
        TRIAL_SETTLED,
        TRIAL_FAILED, /* The reason says why. */
} TrialProgress;

/* Whether the threads, and under the rule the pages too, are as the present stage wants them. */
TrialProgress trial_judge(const Inputs *inputs, const PlanMemory *memory, const Plan *plan, Reason *why);
/* The CPUs that the rules in force give the trial's threads. Returns false if that is not known at the moment. */
bool trial_planned_cpus(const Inputs *inputs, const Plan *plan, Set *ret);
