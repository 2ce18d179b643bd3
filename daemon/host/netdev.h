/* SPDX-License-Identifier: MIT */
/* The `netdev` netlink family (Linux 6.8), which ties queues to interrupts and NAPI threads. */
#pragma once

#include <sys/types.h>

#include "host/inventory.h"

struct nl_sock;
struct nlmsghdr;

typedef struct Netdev {
        struct nl_sock *socket; /* NULL where the kernel lacks the family */
        int family;
} Netdev;

typedef struct QueueEntry {
        int ifindex;
        unsigned queue;
        Direction direction;
        uint32_t napi, irq; /* these and `thread` are 0 unless the driver supplies them */
        pid_t thread;
} QueueEntry;

typedef VECTOR(QueueEntry) QueueMap;

int netdev_open(Netdev *netdev);
void netdev_done(Netdev *netdev);

/* Adds the interface's queues to `map`; none, if the kernel cannot tell. */
int netdev_read_queues(Netdev *netdev, int ifindex, QueueMap *map);
/* Takes in one reply. Queues must come before their NAPI instances. */
int queue_map_add(QueueMap *map, struct nlmsghdr *reply);
void queue_map_done(QueueMap *map);
