/* SPDX-License-Identifier: MIT */
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/affinity.h"

#define LONG_BITS (8 * sizeof(unsigned long))
#define KERNEL_WEIGHTED_INTERLEAVE 6 /* Linux 6.9 */

static const struct {
        const char *name;
        int mode;
} policies[] = {
        [POLICY_DEFAULT] = { "default", MPOL_DEFAULT },
        [POLICY_LOCAL] = { "local", MPOL_LOCAL },
        [POLICY_BIND] = { "bind", MPOL_BIND },
        [POLICY_PREFERRED] = { "preferred", MPOL_PREFERRED },
        [POLICY_PREFERRED_MANY] = { "preferred-many", MPOL_PREFERRED_MANY },
        [POLICY_INTERLEAVE] = { "interleave", MPOL_INTERLEAVE },
        [POLICY_WEIGHTED_INTERLEAVE] = { "weighted-interleave", KERNEL_WEIGHTED_INTERLEAVE },
};

typedef struct KernelMask {
        unsigned long words[SET_SIZE / LONG_BITS];
} KernelMask;

static KernelMask kernel_mask(const Set *set) {
        KernelMask mask = {};

        SET_FOREACH(id, set)
                mask.words[id / LONG_BITS] |= 1UL << (id % LONG_BITS);
        return mask;
}

const char *memory_policy_name(MemoryPolicy policy) {
        return policies[policy].name;
}

int affinity_get(pid_t tid, Set *ret) {
        KernelMask mask = {};

        if (sched_getaffinity(tid, sizeof(mask), (cpu_set_t *) &mask) < 0)
                return negative_errno();
        *ret = (Set){};
        for (size_t i = 0; i < ELEMENTSOF(mask.words); i++)
                ret->words[i * LONG_BITS / 64] |= (uint64_t) mask.words[i] << (i * LONG_BITS % 64);
        return 0;
}

int affinity_set(pid_t tid, Set cpus) {
        KernelMask mask = kernel_mask(&cpus);

        return sched_setaffinity(tid, sizeof(mask), (cpu_set_t *) &mask) < 0 ? negative_errno() : 0;
}

int memory_policy_set(MemoryPolicy policy, Set nodes, bool balancing) {
        KernelMask mask = kernel_mask(&nodes);
        int mode = policies[policy].mode | (balancing ? MPOL_F_NUMA_BALANCING : 0);

        return syscall(SYS_set_mempolicy, mode, mask.words, NODES_MAX + 1) < 0 ? negative_errno() : 0;
}
