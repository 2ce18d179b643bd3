/* SPDX-License-Identifier: MIT */
#include <assert.h>

#include "plan/domain.h"

Domain domain_of(const Topology *topology, DomainKind kind, int cpu) {
        assert(set_has(&topology->online, cpu));

        const Cpu *about = &topology->cpus[cpu];
        const int ids[] = {
                [DOMAIN_CORE] = about->core,      [DOMAIN_CACHE] = about->cache, [DOMAIN_NODE] = about->node,
                [DOMAIN_SOCKET] = about->package, [DOMAIN_MACHINE] = 0,
        };

        return (Domain){ kind, ids[kind] };
}

Set domain_cpus(const Topology *topology, Domain domain) {
        const Node *node = domain.kind == DOMAIN_NODE ? topology_node(topology, domain.id) : NULL;
        Set cpus = {};

        if (node)
                return node->cpus;
        if (domain.kind == DOMAIN_MACHINE)
                return topology->online;
        if (domain.kind == DOMAIN_CORE)
                return topology_cores_of(topology, set_of(domain.id));

        SET_FOREACH(cpu, &topology->online)
                if (domain_of(topology, domain.kind, cpu).id == domain.id)
                        set_add(&cpus, cpu);
        return cpus;
}

bool domain_take(const Topology *topology, DomainKind kind, Set *left, Set *ret) {
        int first = set_first(set_and(*left, topology->online));

        if (first < 0)
                return false;
        *ret = set_and(domain_cpus(topology, domain_of(topology, kind, first)), *left);
        set_add(ret, first);
        *left = set_minus(*left, *ret);
        return true;
}

Set domains_around(const Topology *topology, DomainKind kind, Set cpus) {
        Set whole = {}, part;

        while (domain_take(topology, kind, &cpus, &part))
                whole = set_or(whole, domain_cpus(topology, domain_of(topology, kind, set_first(part))));
        return whole;
}

Set domains_nearest(const Topology *topology, Set nodes, Set candidates) {
        Set nearest = topology_nearest_nodes(topology, nodes, topology_nodes_of_cpus(topology, candidates));

        return set_and(topology_cpus_of_nodes(topology, nearest), candidates);
}

Set domains_widen(const Topology *topology, Set nodes, Set candidates) {
        Set home = topology_cpus_of_nodes(topology, nodes), next = {};

        for (DomainKind kind = DOMAIN_NODE; kind < DOMAIN_MACHINE && set_empty(next); kind++)
                next = set_and(domains_around(topology, kind, home), candidates);
        if (set_empty(next))
                next = domains_nearest(topology, nodes, candidates);
        return set_empty(next) ? candidates : next;
}
