/* SPDX-License-Identifier: MIT */
/* The picture of the machine. Each part can be read again by itself. */
#pragma once

#include "host/inventory.h"
#include "host/isolation.h"
#include "host/load.h"
#include "host/memory.h"
#include "host/topology.h"

typedef struct Host {
        Root root;
        json_object *facts; /* of a snapshot, else NULL */
        Topology topology;
        Isolation isolation;
        Inventory inventory;
        Load load;
        VECTOR(NodeMemory) memory;
        usec_t memory_time;
} Host;

#define HOST_CLOSED ((Host){ .root = ROOT_CLOSED })

/* Opens the root and reads the topology. Logs its failures. */
int host_open(Host *host, const char *root);
void host_done(Host *host);

/* After a failure, the part is as it was. */
int host_read_topology(Host *host);
int host_read_inventory(Host *host);
int host_read_memory(Host *host, usec_t time);

const NodeMemory *host_node_memory(const Host *host, int node);
