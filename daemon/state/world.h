/* SPDX-License-Identifier: MIT */
/* All that the planner and the report look at, and how to bring it up to date. */
#pragma once

#include "state/roster.h"

/* The parts of the picture that an event can make stale. */
typedef enum Stale {
        STALE_TOPOLOGY = 1 << 0,
        STALE_ISOLATION = 1 << 1,
        STALE_DEVICES = 1 << 2,
        STALE_SELECTORS = 1 << 3, /* where bonds, routes and paths lead */
        STALE_RULES = 1 << 4,     /* the rules or the registrations were replaced */
        STALE_PROCESSES = 1 << 5,
        STALE_UNITS = 1 << 6,
        STALE_IRQBALANCE = 1 << 7,
        STALE_ALL = (1 << 8) - 1,
} Stale;

typedef struct World {
        Host host;
        char *config; /* or NULL for the usual files */
        RuleSet rules;
        Mistakes refused_rules; /* of newer files than those in force */
        IrqbalanceSettings irqbalance;
        WriteMonitor *monitor; /* the daemon's, or NULL; set before world_open() */
        State state;
        DeviceMatches matches;
        Roster roster;

        Stale stale;
        Sightings sightings;
        bool sighted_member; /* one of those that the last refresh read is, or was, a member */
        bool services_off;   /* match no rule, so as to release everything */
} World;

#define WORLD_CLOSED ((World){ .host = HOST_CLOSED })

/* Reads the topology and the rules, and marks the rest stale. Logs its failures. */
int world_open(World *world, const char *root, const char *config);
int world_load_state(World *world, bool owner);
void world_done(World *world);

/* Reads what is stale. After a failure it is still stale, and nothing may be planned on it. */
int world_refresh(World *world, usec_t time);
/* Brings the figures up to date that are only read for a Status. */
int world_read_figures(World *world, usec_t time);
/* Gives -EINVAL, fills in `refused_rules` and keeps the running rules if the files have a mistake. */
int world_reload_rules(World *world);
/* Call before the registrations change. */
void world_forget_rules(World *world);

usec_t world_interval(const World *world);
/* Whether a mistake in the files that are in force could hide a ban. */
bool world_is_unsafe(const World *world);

static inline IrqRecord *world_record(const World *world, const Irq *irq) {
        return record_of(&world->state.records, &world->host.inventory, irq);
}

static inline DeviceMatch *world_match(const World *world, const Device *device) {
        return &world->matches.devices.items[device->index];
}
