/* SPDX-License-Identifier: MIT */
/* Moves a process's private pages. This blocks, so it belongs on a worker. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/root.h"

#define PAGE_MOVE_RATE (256 * MIB) /* a second */

typedef struct PageMove {
        Set nodes;
        const atomic_bool *cancelled;
        _Atomic uint64_t moved; /* bytes; may be read meanwhile */
        usec_t started;
} PageMove;

/* Gives -ENOMEM if the nodes are full. A process that has gone is no failure. */
int pages_move(PageMove *move, const Root *root, pid_t pid, uint64_t start);
