/* SPDX-License-Identifier: MIT */
/* Leads a trial through its stages, which undo/trial.h describes. The caller measures, and says which side it wants
 * next. All the moving and all the undoing happen here, because the caller can be killed.
 *
 * Each stage changes the inputs, asks for a pass, and ends when a plan shows that the host has settled. A trial that
 * fails goes through the same stages as one that ends well, and its caller hears of it once the host is back. */
#pragma once

#include "bus/trial.h"
#include "jobs/share-keeper.h"
#include "reconciler.h"
#include "scheduler.h"

typedef enum TrialGoal {
        GOAL_END,
        GOAL_WITHOUT,
        GOAL_WITH,
        GOAL_KEEP,
} TrialGoal;

/* What one side of the comparison was when it first settled. It has to stay so. */
typedef struct TrialSide {
        bool known;
        Set cpus;
} TrialSide;

/* What is forgotten from one trial to the next. */
typedef struct TrialRun {
        TrialGoal goal;
        usec_t began;
        Strings options;
        TrialSubject subject;
        ProcessIdentity oldest; /* If this process goes, the service has stopped or restarted. */
        TrialSide without, with;
        bool has_moved;   /* The rule has had an effect. */
        Reason failure;   /* Why it ends early. */
        Reason shortfall; /* What could not be put back. */

        /* Of the present stage. */
        usec_t deadline;
        uint64_t steps_seen;
        bool job_started;
        bool leaves; /* It has been found sound, and the caller wants the other side. */
        Reason awaited;
} TrialRun;

typedef struct Trial {
        Reconciler *reconciler;
        Scheduler *scheduler;
        BusTrial *bus;
        ShareKeeper keeper;
        TrialRun run;
        usec_t exit_by; /* 0 unless the daemon is waiting to stop. */
} Trial;

/* Takes up a trial that the last daemon has left. None of the four may move in memory afterwards. */
void trial_open(Trial *trial, Reconciler *reconciler, Scheduler *scheduler, BusTrial *bus);
void trial_done(Trial *trial);

/* Comes after each pass and each job. */
void trial_tend(Trial *trial);
/* Whether the host is being put back for good. */
bool trial_is_ending(const Trial *trial);
/* Ends the trial because the daemon is to stop. Returns whether that is worth waiting for. */
bool trial_prepare_exit(Trial *trial);
/* Whether that wait is over. */
bool trial_allows_exit(const Trial *trial);
