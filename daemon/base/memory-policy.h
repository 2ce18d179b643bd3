/* SPDX-License-Identifier: MIT */
/* The kernel's memory policies, by the names that rules and reports use. */
#pragma once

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
