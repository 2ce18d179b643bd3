/* SPDX-License-Identifier: MIT */
/* One look at a process's memory, which tells for each mapping what its pages are and who has placed them.
 * It takes the process's memory lock, as pages.h describes. */
#pragma once

#include <sys/types.h>

#include "kernel/kernel.h"
#include "kernel/mappings.h"
#include "kernel/process.h"

typedef struct ProcessMemory {
        char *numa_maps;
        /* The policy of the process as a whole. Where a thread has set another for itself, nothing tells whose
         * a page is, so all count as that thread's. */
        Mapping program, deviant;
        bool has_deviant;
        PackedSet *policy_nodes; /* those of `program` */
        Footprint footprint;
        uint64_t anonymous, pinned; /* in bytes; the second is a part of the first */
        usec_t cost;                /* the CPU time that the look took */
} ProcessMemory;

typedef enum PageKind {
        PAGES_PRIVATE,
        PAGES_PINNED, /* private, but a device may reach them at any time */
        PAGES_SHARED,
        PAGES_HUGE,
        PAGES_OF_FILE,
} PageKind;

typedef enum PolicyScope {
        UNDER_NO_POLICY,
        UNDER_PROCESS_POLICY, /* which may have come from a rule */
        UNDER_OWN_POLICY,     /* which cannot have */
} PolicyScope;

typedef struct PageClass {
        PageKind kind;
        PolicyScope scope;
        MemoryPolicy policy;
} PageClass;

/* Returns FACT_*. This walks the process's page tables. */
int process_read_memory(const Kernel *kernel, pid_t pid, ProcessMemory *ret) _must_check_;
void process_memory_done(ProcessMemory *memory);
/* Returns FACT_*, and fills in only the policy. This costs the same for a process of any size. */
int process_peek_policy(const Kernel *kernel, pid_t pid, Mapping *ret) _must_check_;

/* The kernel does not tell which pages are pinned, so this never gives PAGES_PINNED. */
PageClass mapping_classify(const Mapping *mapping, const ProcessMemory *memory);
/* Whether a policy keeps such pages where they are. `ours` are the policies that the rule has asked for. */
bool pages_are_placed(PageClass class, const PackedSet *policy_nodes, const Policies *ours);
