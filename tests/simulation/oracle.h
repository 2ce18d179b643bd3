/* SPDX-License-Identifier: MIT */
/* Judges the daemon by the model alone. Of the daemon it hears only what a revert says. A wrong result ends the run. */
#pragma once

#include "apply/history.h"
#include "rulebook.h"

/* A sweep has shown the daemon every process, so from now on it has to know the descendants of those that a rule
 * names. */
void oracle_note_sweep(Model *model, const Rulebook *rulebook);
/* For a daemon that has heard every event, acts, and has just swept. `may_override` says that a rule or a process
 * has ever allowed it to move a pinned thread. */
void oracle_check_placement(const Model *model, const Rulebook *rulebook, bool may_override);
/* A process that has just registered itself with a daemon that acts is placed, whatever CPUs it came with. */
void oracle_check_run(const Model *model, const Wish *wish, const Task *task);
/* Every thread is on its shadow's CPUs, or the revert names it. A daemon that has `heard_all` may name only those
 * that nobody could be sure of. */
void oracle_check_revert(const Model *model, const Shortfalls *shortfalls, bool heard_all);
