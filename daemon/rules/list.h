/* SPDX-License-Identifier: MIT */
/* numactl's list grammar, for CPUs and for nodes. */
#pragma once

#include "base/reason.h"
#include "host/topology.h"

typedef struct ListDomain {
        bool nodes;
        Set allowed; /* what "all", "!" and "+" refer to */
        Set valid;   /* what a number may name */
} ListDomain;

typedef struct List {
        Set members;
        const char *selector; /* the tail of the text, if it names a device */
        bool inverted;
} List;

ListDomain list_domain_cpus(const Topology *topology);
ListDomain list_domain_nodes(const Topology *topology, bool with_memory);

int list_parse(const char *text, const ListDomain *domain, List *ret, Reason *why);
/* `selected` are the nodes of the list's selector. */
Set list_evaluate(const List *list, const ListDomain *domain, Set selected);
