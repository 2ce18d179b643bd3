/* SPDX-License-Identifier: MIT */
/* What the network stack knows beyond its plain files. The kernel answers most of it under its one
 * network lock (RTNL), which a driver holds for as long as it resets a device, so all of it can block. */
#pragma once

#include <arpa/inet.h>
#include <sys/types.h>

#include "base/vector.h"
#include "kernel/kernel.h"

/* The `netdev` netlink family (Linux 6.8) ties queues to interrupts and NAPI threads. */
typedef struct QueueEntry {
        int ifindex;
        unsigned queue;
        bool transmit;
        uint32_t napi, irq; /* these and `thread` are 0 unless the driver supplies them */
        pid_t thread;
} QueueEntry;

typedef VECTOR(QueueEntry) QueueMap;

/* Looks for the family, and returns FACT_*. It is built into a kernel or not, so once is enough. */
int kernel_find_queue_maps(Kernel *kernel) _must_check_;
/* Whether kernel_find_queue_maps() found the family. This does not block. */
bool kernel_has_queue_maps(const Kernel *kernel);
/* Adds all of an interface's queues to `map`, or none. Returns FACT_*. */
int netdev_read_queues(const Kernel *kernel, int ifindex, QueueMap *map) _must_check_;
void queue_map_done(QueueMap *map);

/* The files of an interface that take the lock, such as "threaded". Reading returns FACT_*, and writing -errno. */
int netdev_read_attribute(const Kernel *kernel, const char *link, const char *attribute, char *buffer, size_t size)
        _must_check_;
int netdev_write_attribute(const Kernel *kernel, const char *link, const char *attribute, const char *value);

/* The interfaces that carry traffic for a numeric address, or for "default". For one of the host's
 * own addresses, that is the interface that has it. The default route costs a dump of the whole table. */
int route_find_links(const Kernel *kernel, const char *address, Strings *ret);

typedef struct Connection {
        uint32_t inode;
        char local[INET6_ADDRSTRLEN], remote[INET6_ADDRSTRLEN];
} Connection;

typedef VECTOR(Connection) Connections;

/* Established TCP and connected UDP sockets of this network namespace, by inode. A tree has none. */
int connections_read(const Kernel *kernel, Connections *ret);
const Connection *connections_find(const Connections *connections, uint32_t inode);
void connections_done(Connections *connections);
