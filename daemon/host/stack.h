/* SPDX-License-Identifier: MIT */
/* Follows stacked interfaces and block devices down to the hardware. */
#pragma once

#include "host/host.h"
#include "host/storage.h"

/* The devices found, and how the search went. */
typedef struct Found {
        VECTOR(const Device *) devices;
        bool named;       /* the name exists, whether or not hardware lies below it */
        bool active_only; /* set by the caller: leave out a bond's standby ports */
        Strings visited;
} Found;

void found_done(Found *found);
int found_add(Found *found, const Device *device);

/* Patterns are globs. These give -ELOOP past STACK_DEPTH_MAX. */
int stack_find_netdev(const Host *host, const char *pattern, Found *found);
int stack_find_block(const Host *host, const char *pattern, Found *found);
int stack_find_file(const Host *host, const char *pattern, Found *found);
