/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/set.h"
#include "base/vector.h"

/* The CPUs with which a drop-in of ours starts a unit. */
typedef struct StartMask {
        char *unit;
        PackedSet *cpus;
        PackedSet *own_cpus; /* As in DropIn. */
        bool retired;        /* The drop-in has changed, but PID 1 may not know yet. */
} StartMask;

typedef VECTOR(StartMask) StartMasks;

typedef struct StartMaskRange {
        StartMask *items;
        size_t n;
} StartMaskRange;

StartMaskRange start_masks_of(const StartMasks *masks, const char *unit);
/* Adds a copy. */
int start_masks_add(StartMasks *masks, const StartMask *values);
void start_mask_done(StartMask *mask);
void start_masks_done(StartMasks *masks);
