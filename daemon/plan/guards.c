/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "plan/guards.h"
#include "plan/pages.h"

#define CPU_USE_TOLERANCE 1.05
#define CPU_USE_NEGLIGIBLE 0.1
#define MEASURE_AFTER (600 * USEC_PER_MSEC)
#define LARGE_MEMORY (64 * MIB)
#define USAGE_TRUSTED_TO_ADMIT (5 * USEC_PER_SEC)
#define USAGE_TRUSTED_TO_REFUSE (5 * USEC_PER_MINUTE)
/* Filling a node to the brim would only start reclaim there. */
#define USABLE_SHARE_OF_FREE 0.9
#define HUGE_SHARE_TOLERANCE 0.9

int service_warn(ServicePlan *service, const char *code, const char *format, ...) {
        Reason *warning = vector_push(&service->warnings);
        va_list arguments;

        if (!warning)
                return -ENOMEM;
        warning->code = code;
        va_start(arguments, format);
        vsnprintf(warning->text, sizeof(warning->text), format, arguments);
        va_end(arguments);
        return 0;
}

static bool is_forced(const ServicePlan *service, Guard guard) {
        return service->workload->settings.force & guard;
}

Admission guard_cpu_use(const Planner *planner, ServicePlan *service, const double *demand, double own_use) {
        Set cpus = unpack(service->choice.cpus);
        double use = own_use;

        SET_FOREACH(cpu, &cpus)
                use += demand[cpu];
        if (own_use < CPU_USE_NEGLIGIBLE || use <= set_count(cpus) * CPU_USE_TOLERANCE ||
            is_forced(service, GUARD_CPU_LOAD))
                return ADMITTED;

        if (service->workload->cpu_use < 0) {
                service->state = SERVICE_MEASURING;
                reason_set(&service->reason, "measuring",
                           "it may be too busy for CPUs %.100s; its use is being measured", SET_LIST(cpus));
                planner->plan->awaiting = true;
                plan_again_by(planner->plan, planner->plan->time + MEASURE_AFTER);
        } else {
                service->state = SERVICE_REFUSED;
                reason_set(&service->reason, "cpu-load",
                           "it uses %.1f CPUs and other services there %.1f, more than CPUs %.100s can give (force = "
                           "cpu-load overrides)",
                           own_use, use - own_use, SET_LIST(cpus));
        }
        return HELD_BACK;
}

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

Set nodes_with_memory(const Topology *topology, Set nodes) {
        Set own = set_and(nodes, topology->memory_nodes);

        return set_empty(own) ? topology_nearest_nodes(topology, nodes, topology->memory_nodes) : own;
}

/* Huge pages are reserved for the host as a whole but taken from a node, where a lack is SIGBUS. Returns
 * a node that is short, or -1. A running service has taken its own, so go by the pools' sizes then. */
static int find_huge_page_shortage(const Planner *planner, const ServicePlan *service, Set nodes) {
        double everywhere = 0, there = 0, least = -1, share;
        int poorest = -1;

        FOREACH(memory, planner->inputs->host.memory) {
                double pages = (double) (service->workload->processes.n > 0 ? memory->huge_total : memory->huge_free);

                everywhere += pages;
                if (!set_has(&nodes, memory->node))
                        continue;
                there += pages;
                if (poorest < 0 || pages < least) {
                        poorest = memory->node;
                        least = pages;
                }
        }
        share = everywhere / set_count(planner->topology->memory_nodes) * HUGE_SHARE_TOLERANCE;
        return (service->policy == POLICY_BIND ? there / set_count(nodes) : least) < share ? poorest : -1;
}

static int guard_huge_pages(const Planner *planner, ServicePlan *service, Set nodes) {
        int node = service->policy == POLICY_BIND || memory_policy_interleaves(service->policy)
                           ? find_huge_page_shortage(planner, service, nodes)
                           : -1;

        if (node < 0 || is_forced(service, GUARD_HUGEPAGES))
                return 0;
        service->policy_withheld = true;
        return service_warn(
                service, "hugepages",
                "node %d lacks its share of free huge pages, where a program that uses them dies of SIGBUS; "
                "the policy is withheld (force = hugepages overrides)",
                node);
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
        r = packed_store(&service->policy_nodes,
                         service->policy == POLICY_PREFERRED ? set_of(set_first(nodes)) : nodes);
        if (r < 0)
                return r;

        if (service->policy == POLICY_BIND && !set_within(planner->topology->memory_nodes, nodes)) {
                r = service_warn(service, "oom-risk",
                                 "with membind, it is OOM-killed once node %.60s is full, however much is free "
                                 "elsewhere; preferred falls back instead",
                                 SET_LIST(nodes));
                if (r < 0)
                        return r;
        }
        return guard_huge_pages(planner, service, nodes);
}
