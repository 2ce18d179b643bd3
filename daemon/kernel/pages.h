/* SPDX-License-Identifier: MIT */
/* Where a process's pages are, and moving them. Both take the process's memory lock, which a thread
 * that waits for a frozen filesystem can hold for ever, so they belong in a job. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/memory-policy.h"
#include "kernel/kernel.h"

#define PAGE_MOVE_RATE (256 * MIB) /* a second */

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

/* The bytes that process_move_pages() would bring to `nodes`. */
uint64_t mapping_bytes_to_move(const Mapping *mapping, const Set *nodes);

/* Returns FACT_*. This walks the process's page tables. */
int process_read_numa_maps(const Kernel *kernel, pid_t pid, char **ret) _must_check_;

/* One move, of any number of processes. Other threads may read the counters meanwhile. */
typedef struct PageTransfer {
        Set nodes;
        const atomic_bool *cancelled;
        _Atomic uint64_t moved_bytes;
        _Atomic uint64_t steps; /* grows while the move is not stuck */
        usec_t started;         /* the pace is kept from here */
} PageTransfer;

/* Moves the private pages of the process that began at `start`. Gives -ENOMEM if the nodes are full, and
 * -ECANCELED. A process that has gone is no failure. */
int process_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer);
