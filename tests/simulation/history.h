/* SPDX-License-Identifier: MIT */
/* One random history of a host with numatune on it, from the boot to a revert. */
#pragma once

#include "machine.h"

typedef struct Ending {
        bool heard_all; /* No event was lost, and the daemon never stopped. */
        bool exact;     /* The last revert had no doubt. */
} Ending;

/* The same arguments give the same history. It returns only if the oracle is content. */
Ending history_play(Machine *machine, uint64_t seed, unsigned n_steps);
