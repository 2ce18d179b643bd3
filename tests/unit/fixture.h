/* SPDX-License-Identifier: MIT */
/* A World built in memory, for the code that does no I/O. Everything here aborts on failure. */
#pragma once

#include "plan/plan.h"

/* Each core has `threads` CPUs, numbered next to each other; each socket has `nodes_per_socket` nodes. */
void fixture_topology(Topology *topology, int n_nodes, int nodes_per_socket, int cores_per_node, int threads);
void fixture_world(World *world, int n_nodes, int nodes_per_socket, int cores_per_node, int threads);
/* Devices must be added in the order of their ids, and before fixture_finish(). */
Device *fixture_device(World *world, const char *id, int node);
void fixture_irq(World *world, Device *device, IrqRole role, int queue, Direction direction, Set affinity);
void fixture_finish(World *world, const char *rules);
/* What applying the plan does to the World. Returns how many interrupts moved. */
unsigned fixture_apply(World *world, const Plan *plan);
Set fixture_set(const char *list);
