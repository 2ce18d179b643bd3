/* SPDX-License-Identifier: MIT */
/* Settles the memory policy that a service is to start with. */

#include "plan/bounds.h"
#include "plan/guards.h"

#define HUGE_SHARE_TOLERANCE 0.9

static Set nodes_with_cpus(const Topology *topology) {
        return topology_nodes_of_cpus(topology, topology->online);
}

Set nodes_with_memory(const Topology *topology, Set nodes) {
        Set own = set_and(nodes, topology->memory_nodes);

        /* Memory without CPUs is another tier, or a device's, and nobody's unless it is asked for. */
        return set_empty(own) ? topology_nearest_nodes(topology, nodes,
                                                       set_and(topology->memory_nodes, nodes_with_cpus(topology)))
                              : own;
}

/* Huge pages are reserved for the host as a whole but taken from a node. Only under a binding is there no falling back,
 * and a lack is then SIGBUS. A running service has taken its own, so go by the pools' sizes then. */
static bool lacks_huge_pages(const Planner *planner, const ServicePlan *service, Set nodes) {
        double everywhere = 0, there = 0;

        FOREACH(memory, planner->inputs->host.memory) {
                double pages = (double) (service->workload->processes.n > 0 ? memory->huge_total : memory->huge_free);

                everywhere += pages;
                there += set_has(&nodes, memory->node) ? pages : 0;
        }
        return there / set_count(nodes) <
               everywhere / set_count(planner->topology->memory_nodes) * HUGE_SHARE_TOLERANCE;
}

static int guard_huge_pages(const Planner *planner, ServicePlan *service, Set nodes) {
        if (service->policy != POLICY_BIND || !lacks_huge_pages(planner, service, nodes) ||
            is_forced(service, GUARD_HUGEPAGES))
                return 0;
        service->policy_withheld = true;
        return service_warn(
                service, "hugepages",
                "node %.60s lacks its share of free huge pages, where a program that uses them dies of SIGBUS; "
                "the policy is withheld (force = hugepages overrides)",
                SET_LIST(nodes));
}

static int warn_of_far_memory(const Planner *planner, ServicePlan *service, Set nodes) {
        Set far = set_minus(nodes, nodes_with_cpus(planner->topology));

        if (set_empty(far) || service->workload->target.policy_names_nodes)
                return 0;
        return service_warn(service, "far-memory",
                            "its memory policy takes in node%s %.60s, which ha%s no CPUs and may be slower memory or a "
                            "device's; list the nodes that are meant",
                            plural(set_count(far)), SET_LIST(far), set_count(far) == 1 ? "s" : "ve");
}

int plan_memory_policy(const Planner *planner, ServicePlan *service) {
        const Target *target = &service->workload->target;
        Set nodes;
        int r;

        service->policy = target->policy;
        if (service->policy <= POLICY_LOCAL)
                return 0;

        nodes = nodes_with_memory(planner->topology, unpack(target->policy_nodes));
        if (set_empty(nodes)) {
                service->policy = POLICY_DEFAULT;
                return service_warn(service, "no-memory-node", "its memory policy names no node that has memory");
        }
        if (service->choice.nodes && !set_overlaps(nodes, unpack(service->choice.nodes))) {
                service->policy = POLICY_DEFAULT;
                bounds_refuse_policy(planner, service->workload, nodes, &service->choice);
                return 0;
        }
        if (service->choice.nodes)
                nodes = set_and(nodes, unpack(service->choice.nodes));

        r = warn_of_far_memory(planner, service, nodes);
        if (r < 0)
                return r;
        r = packed_store(&service->policy_nodes,
                         service->policy == POLICY_PREFERRED ? set_of(set_first(nodes)) : nodes);
        if (r < 0)
                return r;

        if (service->policy == POLICY_BIND && !set_within(planner->topology->memory_nodes, nodes) &&
            !packed_is(service->choice.nodes, &nodes)) {
                r = service_warn(service, "oom-risk",
                                 "with membind, it is OOM-killed once node %.60s is full, however much is free "
                                 "elsewhere; preferred falls back instead",
                                 SET_LIST(nodes));
                if (r < 0)
                        return r;
        }
        return guard_huge_pages(planner, service, nodes);
}

bool service_gives_policy(const ServicePlan *service) {
        const Workload *workload = service->workload;

        if (service->policy == POLICY_DEFAULT || service->policy_withheld)
                return false;
        /* `numatunectl run` sets the policy, and entrusts its process to us. */
        FOREACH(process, workload->processes)
                if (workload->rule->match.pid == (*process)->pid && (*process)->entrusted_with)
                        return true;
        return service_takes_drop_in(service);
}
