/* SPDX-License-Identifier: MIT */
/* The picture of the machine.
 *
 * A Host holds what was last read through its Kernel: the topology, the CPUs that are isolated, the
 * inventory of devices and interrupts, their load, and each node's memory. Nothing here decides or
 * writes anything. Each part is read again by itself when its owner learns that it is stale.
 *
 * A file that is missing is a fact that this host lacks, and the picture does without it. A read that
 * fails by a shortage fails the whole part, which then stays as it was. */
#pragma once

#include "host/inventory.h"
#include "host/isolation.h"
#include "host/load.h"
#include "host/memory.h"
#include "host/topology.h"

typedef struct Host {
        Kernel *kernel;
        json_object *facts; /* of a snapshot, else NULL */
        Topology topology;
        Isolation isolation;
        Inventory inventory;
        Load load;
        VECTOR(NodeMemory) memory;
        usec_t memory_time;
} Host;

#define HOST_CLOSED ((Host){})

/* Opens the kernel and reads the topology. Logs its failures. */
int host_open(Host *host, const char *root);
void host_done(Host *host);

/* After a failure, the part is as it was. */
int host_read_topology(Host *host);
int host_read_inventory(Host *host);
int host_read_memory(Host *host, usec_t time);

const NodeMemory *host_node_memory(const Host *host, int node);
