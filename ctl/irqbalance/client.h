/* SPDX-License-Identifier: MIT */
/* Answers to irqbalance's name, flags, signals and socket, and has numad-tune do the work. */
#pragma once

#include <limits.h>

#include "status/status.h"

/* Each opens a connection of its own, so that neither the bus's restart nor the daemon's matters. All log their
 * failures. */
int daemon_start(char **flags, bool oneshot);
int daemon_stop(void);
int daemon_set(const char *setting, const char *value);
int daemon_describe(const Status **ret);

typedef struct Server {
        int fd;
        char path[PATH_MAX], marker[PATH_MAX];
} Server;

int server_open(Server *server);
void server_answer(const Server *server);
void server_done(Server *server);
