/* SPDX-License-Identifier: MIT */
/* Listens to the kernel and to systemd. An event only says what has gone stale, so losing one costs
 * a re-read and nothing else. */
#pragma once

#include <systemd/sd-event.h>

#include "apply/systemd.h"
#include "state/world.h"

typedef struct Watch Watch;

typedef struct Listener {
        Watch *watch;
        sd_event_source *source; /* owns the socket; NULL while closed */
        void (*handle)(Watch *watch, char *datagram, size_t size);
        Stale lost; /* what an overflow may have hidden */
} Listener;

struct Watch {
        sd_event *event;
        World *world;
        Systemd *systemd;
        /* `device` is the id of a device whose interrupts the event may have changed, "" for all, or NULL. */
        void (*on_stale)(void *userdata, Stale stale, const char *device);
        void *userdata;

        Listener uevents, links, ethtool, processes;
        bool routes, connector_tried;
        sd_event_source *connector_rest, *resume;
        sd_event_source *folders[3];
        usec_t slept;
};

/* A source that cannot be opened is named once in the log; the timer then stands in for it. */
void watch_start(Watch *watch);
/* Opens what the rules need, and closes what they no longer do. */
void watch_follow_rules(Watch *watch);
/* Whether irqbalance's files have to be polled. */
bool watch_misses_files(const Watch *watch);
void watch_done(Watch *watch);
