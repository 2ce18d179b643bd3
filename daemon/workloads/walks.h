/* SPDX-License-Identifier: MIT */
/* The last walk of each process's page tables, for as long as that process has to rest.
 *
 * A walk takes about 20 ms for each GiB, and holds the process's memory lock meanwhile. So a process rests for a
 * thousand times as long as its last walk took, and whoever asks in that time gets what that walk found. This
 * goes by processes, because rules and workloads may come and go or overlap. */
#pragma once

#include "workloads/memory-usage.h"

#define REST_PER_WALK 1000

typedef struct ProcessIdentity {
        pid_t pid;
        uint64_t start;
} ProcessIdentity;

typedef struct Walk {
        ProcessIdentity process;
        MemoryUsage usage; /* Its `outdated_until` is the end of the rest. */
} Walk;

typedef VECTOR(Walk *) Walks; /* By pid. */

/* What the last walk found, or NULL if the process may be walked. */
const MemoryUsage *walks_find(const Walks *walks, ProcessIdentity process, usec_t time);
/* Takes the usage of one process, whose walk has ended at `time`. */
int walks_note(Walks *walks, ProcessIdentity process, MemoryUsage *usage, usec_t time);
/* Ends a process's rest. */
void walks_forget(Walks *walks, pid_t pid);
/* Drops those whose rest is over. */
void walks_expire(Walks *walks, usec_t time);
void walks_done(Walks *walks);
