/* SPDX-License-Identifier: MIT */
/* What is wrong with the rule files, for check and plan. */
#pragma once

#include "inputs/inputs.h"

/* Prints those of the rule files and of irqbalance's, and returns how many there are. */
size_t log_mistakes(const Inputs *inputs);

/* The rules of the files that find nothing on this host. */
typedef struct Unmatched {
        Mistakes absent; /* Its device or its unit is not there. */
        Mistakes idle;   /* It matches what exists only while it runs, and nothing does. That proves no mistake. */
} Unmatched;

/* The inputs must have been refreshed. This blocks on the paths and routes that rules name. */
int unmatched_find(Inputs *inputs, Unmatched *unmatched);
void unmatched_done(Unmatched *unmatched);
