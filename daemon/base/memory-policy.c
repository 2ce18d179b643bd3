/* SPDX-License-Identifier: MIT */
#include "base/memory-policy.h"

const char *memory_policy_name(MemoryPolicy policy) {
        static const char *const names[] = {
                [POLICY_DEFAULT] = "default",
                [POLICY_LOCAL] = "local",
                [POLICY_BIND] = "bind",
                [POLICY_PREFERRED] = "preferred",
                [POLICY_PREFERRED_MANY] = "preferred-many",
                [POLICY_INTERLEAVE] = "interleave",
                [POLICY_WEIGHTED_INTERLEAVE] = "weighted-interleave",
        };

        assert(policy < ELEMENTSOF(names));
        return names[policy];
}
