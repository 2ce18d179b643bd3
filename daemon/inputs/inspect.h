/* SPDX-License-Identifier: MIT */
/* The periodic check, for what raises no event. */
#pragma once

#include "inputs/inputs.h"

/* Samples the load, and marks what it finds stale. */
int inspect_host(Inputs *inputs, bool with_irqs);
/* Returns 1 if the affinity is not what it was. */
int inspect_affinity(Inputs *inputs, Irq *irq);
/* Starts to count where new interrupts are served. */
int inspect_new_irqs(Inputs *inputs);
