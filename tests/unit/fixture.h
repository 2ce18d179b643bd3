/* SPDX-License-Identifier: MIT */
/* A host built in memory, for the code that does no I/O. Everything here aborts on failure. */
#pragma once

#include "plan/plan.h"

typedef struct Fixture {
        Inputs inputs;
        PlanMemory memory;
} Fixture;

/* Each core has `threads` CPUs, numbered next to each other; each socket has `nodes_per_socket` nodes. */
void fixture_topology(Topology *topology, int n_nodes, int nodes_per_socket, int cores_per_node, int threads);
void fixture_init(Fixture *fixture, int n_nodes, int nodes_per_socket, int cores_per_node, int threads);
void fixture_done(Fixture *fixture);

/* Devices must be added in the order of their ids, and before fixture_finish(). */
Device *fixture_device(Fixture *fixture, const char *id, int node);
void fixture_irq(Fixture *fixture, Device *device, IrqRole role, int queue, Direction direction, Set affinity);
void fixture_finish(Fixture *fixture, const char *rules);

/* From now on nothing is written, as in watch mode. */
void fixture_rehearse(Fixture *fixture);
void fixture_plan(Fixture *fixture, bool new_sample, Plan *ret);
/* Plays a kernel that accepts every write, and commits the plan. Returns how many interrupts it moves. */
unsigned fixture_apply(Fixture *fixture, const Plan *plan);

Set fixture_set(const char *list);
