/* SPDX-License-Identifier: MIT */
/* On which nodes a workload's memory is, and what may keep it there. None of this depends on a rule. */
#pragma once

#include "kernel/files.h"
#include "kernel/pages.h"

/* Pages of one class on one node. */
typedef struct MemoryPart {
        int node;
        PageClass class;
        PackedSet *policy_nodes; /* only UNDER_PROCESS_POLICY */
        /* The kernel tells only how many processes map a mapping's most shared page. So the sum of their shares may be
         * too low, and so may the most that one process maps. `bytes` is the greater of the two. */
        uint64_t bytes, shares, mapped;
} MemoryPart;

typedef struct MemoryUsage {
        VECTOR(MemoryPart) parts; /* by node */
        unsigned n_processes;
        pid_t first;
        MemoryPolicy policy; /* of the first process */
        Set policy_nodes;
        Footprint footprint; /* as it was when the pages were walked */
        usec_t cost;         /* the CPU time of the walks */
        /* Where a process had to rest, its last walk has stood in. All can be walked again from this time on. */
        usec_t outdated_until;
        bool policy_only; /* No pages were walked at all. */
} MemoryUsage;

/* These three return FACT_*. */

/* Adds a process's memory, libraries and mapped files aside. This walks its page tables and can block. */
int memory_usage_add_process(MemoryUsage *usage, const Kernel *kernel, pid_t pid) _must_check_;
/* Takes only the process's policy. This can block too. */
int memory_usage_peek_process(MemoryUsage *usage, const Kernel *kernel, pid_t pid) _must_check_;
/* The kernel's running totals for a cgroup: cheap, but all of it counts as private and under no policy. */
int memory_usage_add_cgroup(MemoryUsage *usage, const Kernel *kernel, const char *cgroup) _must_check_;

int memory_usage_add(MemoryUsage *usage, const MemoryUsage *more) _must_check_;
void memory_usage_done(MemoryUsage *usage);
