/* SPDX-License-Identifier: MIT */
/* CPUs, and the cores, caches, sockets and nodes that they belong to. */
#pragma once

#include "base/memory-policy.h"
#include "kernel/files.h"
#include "rules/id-list.h"

typedef struct Cpu {
        int node;    /* -1 where the kernel lists none */
        int package; /* the firmware's number for the socket, which may be any, so no Set can hold it */
        int core;    /* cores and last-level caches go by their first CPU */
        int cache;
        int sibling; /* the next CPU of the core, in a ring */
        bool slow;   /* an efficiency core beside faster ones */
} Cpu;

typedef struct Node {
        int id;
        Set cpus;              /* the online ones */
        VECTOR(int) distances; /* in the order of Topology.nodes */
} Node;

typedef struct Topology {
        Set possible, present, online;
        Set node_ids, possible_nodes, memory_nodes;
        Set listed_memory_nodes; /* has_memory as it was read, which may name nodes that have no folder */
        Cpu *cpus;               /* by number; only online ones are filled in */
        int n_cpus;
        VECTOR(Node) nodes;
} Topology;

int topology_read(const Kernel *kernel, Topology *ret);
void topology_done(Topology *topology);
/* 1 if CPUs or memory have come or gone since. */
int topology_changed(const Topology *topology, const Kernel *kernel);

/* What the rules need to know. */
IdSpaces topology_id_spaces(const Topology *topology);
const Node *topology_node(const Topology *topology, int id);
int topology_distance(const Topology *topology, int from, int to);
Set topology_cpus_of_nodes(const Topology *topology, Set nodes);
Set topology_nodes_of_cpus(const Topology *topology, Set cpus);
/* Widens CPUs to the whole cores that they are part of. */
Set topology_cores_of(const Topology *topology, Set cpus);
int topology_count_cores(const Topology *topology, Set cpus);
/* Of `candidates`, the nodes that are closest to any of `from`. */
Set topology_nearest_nodes(const Topology *topology, Set from, Set candidates);
