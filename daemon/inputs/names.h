/* SPDX-License-Identifier: MIT */
/* What the NAME of `revert NAME` and `resume NAME` stands for. Both give -EINVAL with a reason. */
#pragma once

#include "inputs/inputs.h"

/* Notes the reversion, marked as restoring, and gives it in `ret`. */
int inputs_revert_name(Inputs *inputs, const char *name, bool persistent, const Reversion **ret, Reason *why);
/* Ends the reversions that the name stands for, and gives their subjects in `ret`. */
int inputs_resume_name(Inputs *inputs, const char *name, Reversions *ret, Reason *why);
