/* SPDX-License-Identifier: MIT */
/* The kernel's calls for CPU affinity and memory policy. */
#pragma once

#include <sys/types.h>

#include "base/set.h"

#define NODES_MAX 1024

typedef enum MemoryPolicy {
        POLICY_DEFAULT,
        POLICY_LOCAL,
        POLICY_BIND,
        POLICY_PREFERRED,
        POLICY_PREFERRED_MANY,
        POLICY_INTERLEAVE,
        POLICY_WEIGHTED_INTERLEAVE,
} MemoryPolicy;

const char *memory_policy_name(MemoryPolicy policy);

static inline bool memory_policy_interleaves(MemoryPolicy policy) {
        return policy == POLICY_INTERLEAVE || policy == POLICY_WEIGHTED_INTERLEAVE;
}

/* A `tid` of 0 is the calling thread. */
int affinity_get(pid_t tid, Set *ret);
int affinity_set(pid_t tid, Set cpus);
/* The kernel lets a process set only its own. */
int memory_policy_set(MemoryPolicy policy, Set nodes, bool balancing);
