/* SPDX-License-Identifier: MIT */
#include "plan/services.h"

#define CPU_USE_TOLERANCE 1.05
#define CPU_USE_NEGLIGIBLE 0.1
#define LARGE_MEMORY (64 * MIB)
#define SURVEY_TRUSTED_TO_ADMIT (5 * USEC_PER_SEC)
#define SURVEY_TRUSTED_TO_REFUSE (5 * USEC_PER_MINUTE)
/* Filling a node to the brim would only start reclaim there. */
#define USABLE_SHARE_OF_FREE 0.9
#define HUGE_SHARE_TOLERANCE 0.9

bool guard_cpu_use(ServicePlan *service, const double *demand, double own_use) {
        Set cpus = unpack(service->choice.cpus);
        double use = own_use;

        SET_FOREACH(cpu, &cpus)
                use += demand[cpu];
        if (own_use < CPU_USE_NEGLIGIBLE || use <= set_count(cpus) * CPU_USE_TOLERANCE ||
            (service->instance->settings.force & GUARD_CPU_LOAD))
                return true;

        if (service->instance->cpu_use < 0) {
                service->state = SERVICE_MEASURING;
                reason_set(&service->reason, "measuring",
                           "it may be too busy for CPUs %.100s; its use is being measured", SET_LIST(cpus));
        } else {
                service->state = SERVICE_REFUSED;
                reason_set(&service->reason, "cpu-load",
                           "it uses %.1f CPUs and other services there %.1f, more than CPUs %.100s can give (force = "
                           "cpu-load overrides)",
                           own_use, use - own_use, SET_LIST(cpus));
        }
        return false;
}

bool guard_stuck_memory(const World *world, ServicePlan *service, Set current_cpus) {
        const Topology *topology = &world->host.topology;
        const Instance *instance = service->instance;
        Set target = topology_nodes_of_cpus(topology, unpack(service->choice.cpus));
        /* Memory that the rule itself puts elsewhere is there on purpose. */
        Set left = set_minus(topology_nodes_of_cpus(topology, current_cpus),
                             set_or(target, unpack(service->policy_nodes)));
        uint64_t behind = 0, ahead = 0, total = 0;

        if (instance->footprint < LARGE_MEMORY || set_empty(left) || (instance->settings.force & GUARD_MEMORY_STUCK))
                return true;

        FOREACH(usage, instance->survey.nodes) {
                total += usage->movable + usage->stuck;
                behind += set_has(&left, usage->node) ? usage->stuck : 0;
                ahead += set_has(&target, usage->node) ? usage->stuck : 0;
        }
        if (instance->survey_age < SURVEY_TRUSTED_TO_REFUSE && behind >= LARGE_MEMORY && behind >= total / 4 &&
            behind > ahead) {
                service->state = SERVICE_REFUSED;
                reason_set(&service->reason, "memory-stuck",
                           "%s of its memory on node %.60s is bound, shared, huge or pinned, and cannot follow (force "
                           "= memory-stuck overrides)",
                           FORMAT_BYTES(behind), SET_LIST(left));
                return false;
        }
        if (instance->survey_age < SURVEY_TRUSTED_TO_ADMIT)
                return true;

        service->wants_survey = true;
        service->state = SERVICE_MEASURING;
        reason_set(&service->reason, "measuring", "checking that its memory can follow");
        return false;
}

static Set with_memory(const Topology *topology, Set nodes) {
        Set own = set_and(nodes, topology->memory_nodes);

        return set_empty(own) ? topology_nearest_nodes(topology, nodes, topology->memory_nodes) : own;
}

/* Huge pages are reserved for the host as a whole but taken from a node, where a lack is SIGBUS.
 * Returns a node that is short, or -1. A running service has taken its own, so go by the pools' sizes then. */
static int find_huge_page_shortage(const World *world, const ServicePlan *service, Set nodes) {
        double everywhere = 0, there = 0, least = -1, share;
        int poorest = -1;

        FOREACH(memory, world->host.memory) {
                double pages = (double) (service->instance->members.n > 0 ? memory->huge_total : memory->huge_free);

                everywhere += pages;
                if (!set_has(&nodes, memory->node))
                        continue;
                there += pages;
                if (poorest < 0 || pages < least) {
                        poorest = memory->node;
                        least = pages;
                }
        }
        share = everywhere / set_count(world->host.topology.memory_nodes) * HUGE_SHARE_TOLERANCE;
        return (service->policy == POLICY_BIND ? there / set_count(nodes) : least) < share ? poorest : -1;
}

int plan_memory_policy(const World *world, ServicePlan *service) {
        const Instance *instance = service->instance;
        Set nodes = with_memory(&world->host.topology, unpack(instance->target.policy_nodes));
        int node, r;

        service->policy = instance->target.policy;
        if (service->policy <= POLICY_LOCAL)
                return 0;
        if (set_empty(nodes)) {
                service->policy = POLICY_DEFAULT;
                return service_warn(service, "no-memory-node", "its memory policy names no node that has memory");
        }
        r = packed_store(&service->policy_nodes,
                         service->policy == POLICY_PREFERRED ? set_of(set_first(nodes)) : nodes);

        if (service->policy == POLICY_BIND && !set_within(world->host.topology.memory_nodes, nodes))
                r = r
                            ?: service_warn(service, "oom-risk",
                                            "with membind, it is OOM-killed once node %.60s is full, however much is "
                                            "free elsewhere; preferred falls back instead",
                                            SET_LIST(nodes));

        node = service->policy == POLICY_BIND || memory_policy_interleaves(service->policy)
                       ? find_huge_page_shortage(world, service, nodes)
                       : -1;
        if (node < 0 || (instance->settings.force & GUARD_HUGEPAGES))
                return r;
        service->policy_withheld = true;
        return r
                       ?: service_warn(service, "hugepages",
                                       "node %d lacks its share of free huge pages, where a program that uses them "
                                       "dies of SIGBUS; the policy is withheld (force = hugepages overrides)",
                                       node);
}

int plan_page_moves(const World *world, ServicePlan *service) {
        const Topology *topology = &world->host.topology;
        const Instance *instance = service->instance;
        const Settings *settings = &instance->settings;
        Set nodes = service->policy > POLICY_LOCAL
                            ? unpack(service->policy_nodes)
                            : with_memory(topology, topology_nodes_of_cpus(topology, unpack(service->choice.cpus)));
        uint64_t remote = 0, room = 0;

        if (!settings_move_memory(settings) || memory_policy_interleaves(service->policy) || set_empty(nodes) ||
            set_within(topology->memory_nodes, nodes))
                return 0;
        if (packed_store(&service->page_nodes, nodes) < 0)
                return -ENOMEM;

        FOREACH(usage, instance->survey.nodes)
                remote += instance->survey_age != UINT64_MAX && !set_has(&nodes, usage->node) ? usage->movable : 0;
        FOREACH(memory, world->host.memory)
                room += set_has(&nodes, memory->node) ? memory->available : 0;
        if (!instance->migration.moving && (double) remote > (double) room * USABLE_SHARE_OF_FREE &&
            !(settings->force & GUARD_MEMORY_FIT))
                return service_warn(service, "memory-fit",
                                    "%s of its memory is not moved, because node %.60s has only %s free (force = "
                                    "memory-fit overrides)",
                                    FORMAT_BYTES(remote), SET_LIST(nodes), FORMAT_BYTES(room));
        service->pages_to_move = remote;
        return 0;
}
