/* SPDX-License-Identifier: MIT */
/* A domain is the CPUs that share one thing, from a core to the whole machine. Targets, widening, `cores`,
 * `spread` and spilling are all said in domains, so that each works at any level. */
#pragma once

#include "host/topology.h"

typedef enum DomainKind {
        DOMAIN_CORE,
        DOMAIN_CACHE, /* The last-level cache. */
        DOMAIN_NODE,
        DOMAIN_SOCKET,
        DOMAIN_MACHINE,
} DomainKind;

typedef struct Domain {
        DomainKind kind;
        int id;
} Domain;

/* The CPU must be online. */
Domain domain_of(const Topology *topology, DomainKind kind, int cpu);
Set domain_cpus(const Topology *topology, Domain domain);

/* Takes the CPUs of one more domain out of `left`, the lowest first. It is false when none are left. */
bool domain_take(const Topology *topology, DomainKind kind, Set *left, Set *ret);
/* Widens CPUs to the whole domains that they are part of. */
Set domains_around(const Topology *topology, DomainKind kind, Set cpus);
/* The candidates on the nodes that are nearest to `nodes`. */
Set domains_nearest(const Topology *topology, Set nodes, Set candidates);
/* The next best candidates for what belongs on `nodes`: those on the nodes themselves, then in their
 * sockets, then on the nearest nodes. */
Set domains_widen(const Topology *topology, Set nodes, Set candidates);
