/* SPDX-License-Identifier: MIT */
/* Placing interrupts, in three steps that share this file's types: irqs.c sorts out what may move,
 * spread.c gives each a good place, and balance.c parts the busy ones. */
#pragma once

#include "plan/plan.h"

/* x86 has about 200 vectors on each CPU. A few are left for devices that arrive later. */
#define VECTOR_BUDGET 192

/* What moves as one: a queue's receive and transmit vectors, or a single interrupt. */
typedef struct Unit {
        DevicePlan *device;
        const Irq *irqs[2];
        unsigned n_irqs;
        bool narrow; /* it gets one CPU, not a mask */
        bool placed;
        int cpu; /* where it is served, once placed */
} Unit;

typedef struct CpuTally {
        unsigned vectors, queues;
        unsigned core_queues; /* at the core's first CPU */
        float load;
} CpuTally;

typedef struct Placer {
        const World *world;
        const Topology *topology;
        Plan *plan;
        VECTOR(Unit) units; /* by device */
        CpuTally *cpus;
} Placer;

int plan_irqs(const World *world, bool new_sample, Plan *plan);

bool placer_has_room(const Placer *placer, const Unit *unit, int cpu);
/* Puts the unit on `cpu`, taking it off the one that it was planned for. */
int placer_assign(Placer *placer, Unit *unit, int cpu, IrqReason reason);

int spread_units(Placer *placer);

/* Estimates each interrupt's load, and decides which devices spill. */
int weigh_load(Placer *placer, bool new_sample);
int balance_units(Placer *placer);
