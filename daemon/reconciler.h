/* SPDX-License-Identifier: MIT */
/* The pass: read what is stale, plan, write the difference, and commit.
 *
 * A Reconciler owns the inputs, the planner's memory, the last plan and the jobs. It has no timer and no
 * event loop, and is told when to run, so that a simulation can drive it as the daemon does. */
#pragma once

#include "apply/starvation-log.h"
#include "authority.h"
#include "jobs/workers.h"
#include "pass-request.h"
#include "status/build.h"

/* A revert may take several passes, because it waits for steering and for PID 1. */
typedef struct Revert {
        bool active;
        bool by_name; /* It concerns only the reversions that are marked as restoring. */
        usec_t since; /* When it was last asked for. */
        unsigned n_rounds;
        bool steering_retried;
        Shortfalls shortfalls; /* They are kept until the next one begins. */
} Revert;

typedef struct Reconciler {
        Inputs inputs;
        Authority authority;
        PlanMemory memory;
        PlanMemory rehearsal; /* It stands in for `memory` while the daemon only watches. */
        Plan plan;
        bool has_plan; /* It is of the inputs as they now are. */
        History history;
        StarvationLog starvations;
        Survey survey;
        Workers workers;
        Revert revert;

        PassRequest unfinished; /* What the last pass was for, while it waits for an answer. */
        bool intentions_due;    /* The rules are new, and a watching daemon has yet to log what it would do. */
        int store_error;
        unsigned n_failed; /* Writes, in the last pass that planned, or in all of a one-shot run. */
} Reconciler;

#define RECONCILER_CLOSED ((Reconciler){ .inputs = INPUTS_CLOSED, .authority = AUTHORITY_CLOSED })

typedef struct PassOutcome {
        bool planned;
        bool changed; /* Something has happened that the daemon's one-line status or its objects may show. */
        bool devices_read;
        bool drop_ins_changed;
} PassOutcome;

/* It may not move in memory afterwards. `writes` may be NULL. Logs its failures. */
int reconciler_open(Reconciler *reconciler, const Options *options, WriteMonitor *writes);
void reconciler_done(Reconciler *reconciler);

/* `pid1_is_current` says that PID 1 has read every change to the drop-ins. The outcome is good also after a
 * failure, and the next pass reads again what this one could not. */
int reconciler_pass(Reconciler *reconciler, const PassRequest *request, bool pid1_is_current, PassOutcome *ret);
/* Takes in the jobs that have ended. */
int reconciler_collect_jobs(Reconciler *reconciler);
/* Whether the next pass would have work to do that no event will announce. */
bool reconciler_wants_pass(const Reconciler *reconciler, bool pid1_is_current);
/* Whether what the last command set off has yet to take full effect. A revert has `active` for that. */
bool reconciler_is_busy(const Reconciler *reconciler);

/* The following passes restore everything, or what has just been named. The mode is for the caller to change. */
void reconciler_begin_revert(Reconciler *reconciler, bool by_name);
/* Ends a revert that has not ended by itself, with this as a shortfall. */
void reconciler_abort_revert(Reconciler *reconciler, const char *why);

/* For the daemon's last moments. The first returns 1 if PID 1 has to reload. */
int reconciler_remove_drop_ins(Reconciler *reconciler);
int reconciler_store_for_exit(Reconciler *reconciler, bool pid1_is_current);

/* Shows the last plan. Gives -EAGAIN while there is none. */
int reconciler_build_status(Reconciler *reconciler, StatusDetail detail, const Status **ret);
