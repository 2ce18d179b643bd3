/* SPDX-License-Identifier: MIT */
/* What steering needs to know about an interface. It is read only where a rule asks for steering,
 * because these files wait for the kernel's network lock. */
#pragma once

#include "host/host.h"
#include "kernel/process.h"

typedef struct NapiThread {
        pid_t pid;
        uint64_t start;
        unsigned long id;
        int queue; /* -1 where it cannot be told */
} NapiThread;

typedef struct LinkSteering {
        bool traffic_classes;
        VECTOR(NapiThread) threads;
} LinkSteering;

int link_steering_read(const Host *host, const Link *link, bool with_classes, LinkSteering *ret);
void link_steering_done(LinkSteering *steering);
