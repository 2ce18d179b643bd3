/* SPDX-License-Identifier: MIT */
/* Where memory is: each node's, and each process's. */
#pragma once

#include <sys/types.h>

#include "base/affinity.h"
#include "base/root.h"

typedef struct NodeMemory {
        int node;
        uint64_t total, free, available; /* bytes; `available` adds the cache that could be dropped */
        uint64_t huge_total, huge_free;  /* bytes, of all page sizes together */
        uint64_t hits, misses, foreign;  /* allocations, as numastat counts them */
        double miss_rate;                /* per second; negative until it is measured */
        double foreign_share;            /* of the allocations meant for this node, those that went elsewhere */
} NodeMemory;

int node_memory_read(const Root *root, int node, NodeMemory *ret);

/* One line of numa_maps. */
typedef struct Mapping {
        uintptr_t start;
        MemoryPolicy policy;
        Set policy_nodes;
        bool anonymous; /* has pages that belong to no file */
        bool shared;    /* shared memory, as opposed to a library or a mapped file */
        bool huge;
        uint64_t sharers; /* the most processes that map any one page */
        uint64_t page_size;
        const char *counts; /* for mapping_next_node() */
} Mapping;

int mapping_parse(const char *line, Mapping *ret);
/* Steps `counts` to the next node that holds pages. */
bool mapping_next_node(Mapping *mapping, int *ret_node, uint64_t *ret_bytes);

typedef struct NodeUsage {
        int node;
        uint64_t movable; /* private pages under no policy */
        uint64_t stuck;   /* bound, shared, huge or pinned */
} NodeUsage;

typedef struct Survey {
        VECTOR(NodeUsage) nodes;
        unsigned n_processes;
        pid_t first;
        MemoryPolicy policy; /* of the first process */
        Set policy_nodes;
} Survey;

/* Adds a process's memory, libraries and mapped files aside. This walks its page tables and can block. */
int survey_add_process(Survey *survey, const Root *root, pid_t pid);
/* The kernel's running totals for a cgroup: cheap, but all of it counts as movable. */
int survey_add_cgroup(Survey *survey, const Root *root, const char *cgroup);
void survey_done(Survey *survey);
