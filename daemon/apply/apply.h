/* SPDX-License-Identifier: MIT */
/* Writes a plan's difference to the machine. Nothing else changes it, and this decides nothing.
 *
 * Each kind of setting has an actuator, which reads originals, writes, and restores. All originals are
 * read and stored before any write, and what has no stored original is not written. Restoring needs no
 * record, so it goes ahead whatever happens to the store. Steering and pages can block, so their actuators
 * (steering.h, and kernel/pages.h) run in jobs. */
#pragma once

#include "apply/history.h"

#define DROP_IN_SUMMARY_MAX 400

typedef struct DropInWrite {
        const DropIn *wanted;
        char before[DROP_IN_SUMMARY_MAX]; /* What the unit had, whose record is replaced ahead of the write. */
} DropInWrite;

typedef struct Applier {
        Inputs *inputs;
        const PlanMemory *memory;
        const Plan *plan;
        History *history;
        Shortfalls *shortfalls; /* NULL unless the plan reverts. */
        bool thorough;          /* Drop-ins are compared with what is on disk, and not only with their records. */

        /* What came of it. */
        PlanResults results;
        int store_error;
        unsigned n_moved, n_failed;
        bool outdated; /* The host is no longer as the plan shows it. */
        bool drop_ins_changed;

        /* What the actuators keep between their steps. */
        size_t n_announced;
        VECTOR(DropInWrite) drop_ins_to_write;
} Applier;

typedef struct Actuator {
        Writes allowed_by;
        int (*read)(Applier *applier);
        int (*restore)(Applier *applier);
        int (*write)(Applier *applier);
} Actuator;

extern const Actuator irq_actuator, thread_actuator, drop_in_actuator;

/* The results are good also after a failure, and tell of what was done before it. */
int apply_plan(Applier *applier);
void applier_done(Applier *applier);

/* Asks the kernel which of the new interrupts can be moved. The question is a write, so only a daemon that
 * may write asks it. */
int apply_probe_irqs(Inputs *inputs);
