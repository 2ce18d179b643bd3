/* SPDX-License-Identifier: MIT */
/* On which nodes a workload's memory is, and how much of it could be moved. */
#pragma once

#include "kernel/files.h"
#include "kernel/pages.h"

typedef struct NodeUsage {
        int node;
        uint64_t movable; /* private pages under no policy */
        uint64_t stuck;   /* bound, shared, huge or pinned */
} NodeUsage;

typedef struct MemoryUsage {
        VECTOR(NodeUsage) nodes;
        unsigned n_processes;
        pid_t first;
        MemoryPolicy policy; /* of the first process */
        Set policy_nodes;
} MemoryUsage;

/* Both return FACT_*. */

/* Adds a process's memory, libraries and mapped files aside. This walks its page tables and can block. */
int memory_usage_add_process(MemoryUsage *usage, const Kernel *kernel, pid_t pid) _must_check_;
/* The kernel's running totals for a cgroup: cheap, but all of it counts as movable. */
int memory_usage_add_cgroup(MemoryUsage *usage, const Kernel *kernel, const char *cgroup) _must_check_;
void memory_usage_done(MemoryUsage *usage);
