/* SPDX-License-Identifier: MIT */
/* The guards that go by where a service's pages are. */

#include "plan/guards.h"
#include "plan/pages.h"

#define LARGE_MEMORY (64 * MIB)
#define USAGE_TRUSTED_TO_ADMIT (5 * USEC_PER_SEC)
#define USAGE_TRUSTED_TO_REFUSE (5 * USEC_PER_MINUTE)
/* Filling a node to the brim would only start reclaim there. */
#define USABLE_SHARE_OF_FREE 0.9

Admission guard_stuck_memory(const Planner *planner, ServicePlan *service, Set current_cpus) {
        const Workload *workload = service->workload;
        Set target = topology_nodes_of_cpus(planner->topology, unpack(service->choice.cpus));
        /* Memory that the rule itself puts elsewhere is there on purpose. */
        Set left = set_minus(topology_nodes_of_cpus(planner->topology, current_cpus),
                             set_or(target, unpack(service->policy_nodes)));
        uint64_t behind = 0, ahead = 0, total = 0;
        usec_t age = usage_age(planner, service);

        if (workload->footprint < LARGE_MEMORY || set_empty(left) || is_forced(service, GUARD_MEMORY_STUCK))
                return ADMITTED;

        FOREACH(usage, workload->usage.nodes) {
                total += usage->movable + usage->stuck;
                behind += set_has(&left, usage->node) ? usage->stuck : 0;
                ahead += set_has(&target, usage->node) ? usage->stuck : 0;
        }
        if (age < USAGE_TRUSTED_TO_REFUSE && behind >= LARGE_MEMORY && behind >= total / 4 && behind > ahead) {
                service->state = SERVICE_REFUSED;
                reason_set(&service->reason, "memory-stuck",
                           "%s of its memory on node %.60s is bound, shared, huge or pinned, and cannot follow (force "
                           "= memory-stuck overrides)",
                           FORMAT_BYTES(behind), SET_LIST(left));
                return HELD_BACK;
        }
        /* A plan that moves nothing need not be as sure. */
        if (age < (planner->plan->request.writes & WRITES_THREADS ? USAGE_TRUSTED_TO_ADMIT : USAGE_TRUSTED_TO_REFUSE))
                return ADMITTED;

        need_usage(service, USAGE_FOR_STATE);
        service->state = SERVICE_MEASURING;
        reason_set(&service->reason, "measuring", "checking that its memory can follow");
        if (workload->blocked_by > 0)
                APPEND(service->reason.text, "; process %d is blocked in the kernel, or very large",
                       workload->blocked_by);
        return HELD_BACK;
}

int guard_memory_fit(const Planner *planner, ServicePlan *service, const Set *nodes, uint64_t bytes) {
        uint64_t room = 0;
        int r;

        FOREACH(memory, planner->inputs->host.memory)
                room += set_has(nodes, memory->node) ? memory->available : 0;
        if ((double) bytes <= (double) room * USABLE_SHARE_OF_FREE || is_forced(service, GUARD_MEMORY_FIT))
                return ADMITTED;

        r = service_warn(
                service, "memory-fit",
                "%s of its memory is not moved, because node %.60s has only %s free (force = memory-fit overrides)",
                FORMAT_BYTES(bytes), SET_LIST(*nodes), FORMAT_BYTES(room));
        return r < 0 ? r : HELD_BACK;
}
