/* SPDX-License-Identifier: MIT */
/* What an authorized caller can ask of the daemon. A command changes the inputs, and says what pass it
 * needs. Its caller gets the answer when that has taken effect. */
#pragma once

#include "bus/bus.h"
#include "reconciler.h"

/* Fills in `ret` also after a failure, which may have left something to show. */
int command_run(Reconciler *reconciler, const Command *command, PassRequest *ret, sd_bus_error *error);
/* Says whether a command that has been run has had its full effect. `pass_error` is that of the last pass. */
int command_conclude(const Reconciler *reconciler, Verb verb, int pass_error, sd_bus_error *error);
/* If the name is a PID, reads that process, and replaces the name by that of its rule, in `buffer`. */
int command_find_process(const Inputs *inputs, const char **name, ProcessStat *ret, char buffer[static 32],
                         sd_bus_error *error);
