/* SPDX-License-Identifier: MIT */
/* What the history says of commands. */
#pragma once

#include "apply/history.h"
#include "bus/bus.h"

/* The cause of the moves that the command sets off. */
Cause command_cause(const Command *command);
/* Comes after a command that has succeeded. */
void command_record(History *history, const Inputs *inputs, const Command *command, bool was_paused);
/* `cause` is CAUSE_REVERT at the reversion's start, and CAUSE_RESUME at its end. */
void command_record_reversion(const Inputs *inputs, const Reversion *reversion, Cause cause);
