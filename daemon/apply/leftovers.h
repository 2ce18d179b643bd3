/* SPDX-License-Identifier: MIT */
/* What is left once a revert has written all that it can. Each looks only at what the plan restores. */
#pragma once

#include "apply/history.h"

bool leftovers_any_steering(const Inputs *inputs, const Plan *plan);
/* Among them are the threads whose originals were only guessed. A revert of everything then forgets that doubt. */
void leftovers_report(Inputs *inputs, const Plan *plan, Shortfalls *shortfalls);
