/* SPDX-License-Identifier: MIT */
/* How much memory each node has, and how often allocations miss it. */
#pragma once

#include "kernel/files.h"

typedef struct NodeMemory {
        int node;
        uint64_t total, free;              /* bytes */
        uint64_t idle_cache, active_cache; /* bytes of files; only the first could be dropped without harm */
        uint64_t huge_total, huge_free;    /* bytes, of all page sizes together */
        uint64_t hits, misses, foreign;    /* allocations, as numastat counts them */
        double miss_rate;                  /* per second; negative until it is measured */
        double foreign_share;              /* of the allocations meant for this node, those that went elsewhere */
} NodeMemory;

int node_memory_read(const Kernel *kernel, int node, NodeMemory *ret);
