/* SPDX-License-Identifier: MIT */
#pragma once

#include "apply/steering.h"

/* Adds an entry for what the batch has written to each interface, and one for what it has restored. */
int steering_batch_tell(const SteeringBatch *batch, const Inputs *inputs, History *history);
