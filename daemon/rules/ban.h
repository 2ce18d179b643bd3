/* SPDX-License-Identifier: MIT */
/* What the bans on CPUs have in common, whether ours or irqbalance's. */
#pragma once

#include "base/reason.h"
#include "base/set.h"

/* A ban may name CPUs that the host lacks, because one file serves a fleet. It may also be a slip of the finger, so it
 * earns a warning. The result has no code if none is absent. */
Reason ban_warn_of_absent_cpus(Set banned, Set absent);
