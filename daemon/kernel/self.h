/* SPDX-License-Identifier: MIT */
/* The calling thread's own placement, which a program that it executes inherits. This is always real,
 * whichever Kernel is open. */
#pragma once

#include "base/memory-policy.h"

int self_get_affinity(Set *ret);
int self_set_affinity(const Set *cpus);
/* The kernel lets a process set no other's policy. */
int self_set_memory_policy(MemoryPolicy policy, const Set *nodes, bool balancing);
