/* SPDX-License-Identifier: MIT */
/* The connections of this network namespace, from sock_diag. */
#pragma once

#include <arpa/inet.h>

#include "base/vector.h"

typedef struct Connection {
        uint32_t inode;
        char local[INET6_ADDRSTRLEN], remote[INET6_ADDRSTRLEN];
} Connection;

typedef VECTOR(Connection) Connections;

/* Established TCP and connected UDP sockets, by inode. */
int connections_read(Connections *ret);
const Connection *connections_find(const Connections *connections, uint32_t inode);
void connections_done(Connections *connections);
