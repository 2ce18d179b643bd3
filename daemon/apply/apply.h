/* SPDX-License-Identifier: MIT */
/* Writes a plan's difference to the machine. Nothing else changes it.
 *
 * A pass first notes the original of everything that it is about to change, and stores all of them
 * at once. What has no stored original is not written. */
#pragma once

#include "plan/plan.h"

typedef struct Applier {
        World *world;
        const Plan *plan;
        Cause cause; /* of the moves that have none of their own */
        usec_t time;
        bool move_irqs; /* and steer, which follows them */
        bool thorough;  /* also compare steering and drop-ins with what is there, which costs reads */

        /* What came of it. */
        int store_error;
        unsigned n_irqs_moved, n_threads_moved, n_settings_written, n_failed;
        bool out_of_vectors; /* plan again: the planner now knows of more full CPUs */
        bool drop_ins_changed;
} Applier;

int apply_plan(Applier *applier);

/* Asks the kernel which of the new interrupts can be moved. */
void apply_probe_irqs(World *world);
/* Removes the drop-ins that would stop their units from starting, or all. Returns whether any went. */
bool apply_prune_drop_ins(World *world, bool all);
/* Whether the daemon was killed between changing a drop-in and having PID 1 read it. */
bool apply_reload_is_owed(const Kernel *kernel);
void apply_reload_done(const Kernel *kernel);
