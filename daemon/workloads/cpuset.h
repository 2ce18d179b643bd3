/* SPDX-License-Identifier: MIT */
/* The CPUs and memory nodes that cgroups are confined to. */
#pragma once

#include "kernel/files.h"

/* Each set is NULL where it sets no limit. */
typedef struct Cpuset {
        PackedSet *cpus, *nodes;
} Cpuset;

/* A running thread's. It has only the sets that are narrower than the root cgroup's. */
typedef struct Confinement {
        Cpuset cpuset;
        bool controlled; /* The cpuset controller is on for it, or for a cgroup above it. */
        bool by_slice;   /* Its CPUs are those of its slice, so nobody has chosen them for this cgroup. */
} Confinement;

void cpuset_done(Cpuset *cpuset);
bool cpuset_equal(const Cpuset *a, const Cpuset *b);

/* These two return 1 if it has changed. A cgroup that has no cpuset, or does not exist yet, has its parent's. */
int cpuset_refresh(Cpuset *cpuset, const Kernel *kernel, const char *cgroup) _must_check_;
int confinement_refresh(Confinement *confinement, const Kernel *kernel, const char *cgroup) _must_check_;
