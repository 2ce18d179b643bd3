/* SPDX-License-Identifier: MIT */
/* Moving a process's pages. Like looking at them, this takes the process's memory lock, which a thread
 * that waits for a frozen filesystem can hold for ever, so both belong in a job. */
#pragma once

#include <stdatomic.h>

#include "kernel/process-memory.h"

#define PAGE_MOVE_RATE (256 * MIB) /* a second */

typedef struct PageQuota {
        uintptr_t mapping; /* Its first address. */
        uint64_t bytes;
} PageQuota;

typedef VECTOR(PageQuota) PageQuotas;

/* One move, of any number of processes. Other threads may read the counters meanwhile. */
typedef struct PageTransfer {
        Set sources, nodes;       /* Pages go from the first to the second. */
        Policies ours;            /* See pages_are_placed(). */
        const PageQuotas *quotas; /* Sorted. Unless it is NULL, only these mappings move, and only so much of each. */
        const atomic_bool *cancelled;
        _Atomic uint64_t moved_bytes;
        _Atomic uint64_t steps; /* grows while the move is not stuck */
} PageTransfer;

/* Moves those private pages of the process that began at `start` which no policy keeps in place. Gives
 * -ENOMEM if the nodes are full, and -ECANCELED. A process that has gone is no failure. */
int process_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer);

/* Whether the same move would fail again, however long one waits. */
static inline bool page_error_is_final(int r) {
        return r < 0 && !is_shortage(r) && r != -EBUSY && r != -EAGAIN && r != -EINTR && r != -ECANCELED;
}
