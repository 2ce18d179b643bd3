/* SPDX-License-Identifier: MIT */
/* What holds a service's pages where they are. */
#pragma once

#include "plan/planner.h"

typedef enum Hold {
        HOLD_NONE,
        /* Somebody has decided so: the program, its starter, or the kernel's tiering. */
        HOLD_BOUND,
        HOLD_INTERLEAVED,
        HOLD_PLACED,
        HOLD_FAR_NODE,
        /* They cannot be moved. */
        HOLD_HUGE,
        HOLD_SHARED,
        HOLD_PINNED,
        N_HOLDS,
} Hold;

/* A sum of parts, for a message. */
typedef struct HeldMemory {
        uint64_t bytes, by_hold[N_HOLDS];
        Set nodes;
} HeldMemory;

Hold find_hold(const Planner *planner, const ServicePlan *service, const MemoryPart *part);
void held_memory_add(HeldMemory *held, const MemoryPart *part, Hold hold);

/* Words that follow "it is". */
char *format_holds(const HeldMemory *held, char *buffer, size_t size);
#define FORMAT_HOLDS(held) format_holds((held), (char[160]){}, 160)

static inline bool hold_is_deliberate(Hold hold) {
        return hold >= HOLD_BOUND && hold <= HOLD_FAR_NODE;
}

/* Such as CXL memory, HBM or a GPU's. */
static inline bool node_lacks_cpus(const Topology *topology, int id) {
        const Node *node = topology_node(topology, id);

        return node && set_empty(node->cpus);
}
