/* SPDX-License-Identifier: MIT */
/* What numa_maps says of a process's mappings: their kind, their policy, and the nodes that hold their pages. */
#pragma once

#include "base/memory-policy.h"
#include "base/vector.h"

typedef struct Policy {
        MemoryPolicy mode;
        PackedSet *nodes;
} Policy;

typedef VECTOR(Policy) Policies;

bool policies_contain(const Policies *policies, MemoryPolicy mode, const PackedSet *nodes);
/* Does nothing if it is there already. */
int policies_add(Policies *policies, MemoryPolicy mode, const PackedSet *nodes);
int policies_add_all(Policies *policies, const Policies *more);
void policies_done(Policies *policies);

/* One line of numa_maps. */
typedef struct Mapping {
        uintptr_t start;
        MemoryPolicy policy;
        Set policy_nodes;
        bool odd_policy; /* has a mode or a flag that no rule can ask for */
        bool file;       /* maps a library or another ordinary file */
        bool anonymous;  /* has pages that belong to no file */
        bool shared;     /* shared memory, as opposed to a library or a mapped file */
        bool huge;
        uint64_t sharers; /* the most processes that map any one page */
        uint64_t page_size;
        const char *counts; /* for mapping_next_node() */
} Mapping;

int mapping_parse(const char *line, Mapping *ret);
/* Steps `counts` to the next node that holds pages. */
bool mapping_next_node(Mapping *mapping, int *ret_node, uint64_t *ret_bytes);
/* The bytes that it has on these nodes, or with NULL on any. */
uint64_t mapping_bytes(const Mapping *mapping, const Set *nodes);
bool mapping_same_policy(const Mapping *a, const Mapping *b);

static inline bool mapping_has_policy(const Mapping *mapping) {
        return mapping->policy != POLICY_DEFAULT || mapping->odd_policy;
}
