/* SPDX-License-Identifier: MIT */
#include "plan/holds.h"
#include "plan/guards.h"

/* A message leaves out what holds less than one part in this many. */
#define MENTIONED_FROM 20

static bool is_placed(const Planner *planner, const ServicePlan *service, const MemoryPart *part) {
        const PageMemory *pages = &memory_of_workload(planner->memory, service->workload->serial)->pages;
        Policy present = { service->policy, service->policy_nodes };

        /* The memory hears of the present policy only when this plan is committed. */
        return pages_are_placed(part->class, part->policy_nodes, &pages->policies) &&
               pages_are_placed(part->class, part->policy_nodes,
                                &(Policies){ &present, service_gives_policy(service) });
}

Hold find_hold(const Planner *planner, const ServicePlan *service, const MemoryPart *part) {
        static const Hold by_kind[] = {
                [PAGES_PRIVATE] = HOLD_NONE, [PAGES_PINNED] = HOLD_PINNED,  [PAGES_SHARED] = HOLD_SHARED,
                [PAGES_HUGE] = HOLD_HUGE,    [PAGES_OF_FILE] = HOLD_SHARED,
        };

        if (is_placed(planner, service, part)) {
                if (part->class.policy == POLICY_BIND)
                        return HOLD_BOUND;
                return memory_policy_interleaves(part->class.policy) ? HOLD_INTERLEAVED : HOLD_PLACED;
        }
        return node_lacks_cpus(planner->topology, part->node) ? HOLD_FAR_NODE : by_kind[part->class.kind];
}

void held_memory_add(HeldMemory *held, const MemoryPart *part, Hold hold) {
        held->bytes += part->bytes;
        held->by_hold[hold] += part->bytes;
        set_add(&held->nodes, part->node);
}

char *format_holds(const HeldMemory *held, char *buffer, size_t size) {
        static const char *const words[N_HOLDS] = {
                [HOLD_BOUND] = "bound by a memory policy",
                [HOLD_INTERLEAVED] = "interleaved by a policy of its own",
                [HOLD_PLACED] = "placed by a policy of its own",
                [HOLD_FAR_NODE] = "on a node without CPUs",
                [HOLD_HUGE] = "in huge pages",
                [HOLD_SHARED] = "shared",
                [HOLD_PINNED] = "pinned for a device",
        };

        buffer[0] = '\0';
        for (Hold hold = HOLD_NONE + 1; hold < N_HOLDS; hold++)
                if (held->by_hold[hold] > held->bytes / MENTIONED_FROM)
                        text_append(buffer, size, "%s%s", buffer[0] ? ", or " : "", words[hold]);
        return buffer;
}
