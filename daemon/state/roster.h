/* SPDX-License-Identifier: MIT */
/* Matches processes and units with the service rules. */
#pragma once

#include "state/instance.h"
#include "state/state.h"

/* A process or thread that an event has told of. */
typedef struct Sighting {
        pid_t pid;
        pid_t tid; /* 0 for the whole process */
} Sighting;

typedef VECTOR(Sighting) Sightings;

typedef struct Service {
        const Rule *rule;
        VECTOR(Instance *) instances; /* by key; never empty after roster_update() */
} Service;

typedef struct Roster {
        VECTOR(Service) services; /* the files' rules, then the registrations */
        Set unpinned;             /* the CPUs of a thread that nobody has pinned */
} Roster;

/* Forgets all instances. This must precede any change to the rules or the registrations. */
void roster_clear(Roster *roster, State *state);
/* With no rules, every thread that carries our CPUs is left without an instance, and so is released. */
int roster_set_rules(Roster *roster, State *state, const RuleSet *rules);

/* NULL `sightings` reads every process. */
int roster_update(Roster *roster, State *state, const Host *host, const Sightings *sightings);
/* Adds the installed units that need a drop-in before they start. */
int roster_list_units(Roster *roster, const Kernel *kernel, const DropIns *existing);
/* Resolves the new instances' targets, or all, and measures them. */
int roster_resolve(Roster *roster, Host *host, const DeviceMatches *matches, bool all, usec_t time);

bool roster_wants_unit(const Roster *roster, const char *unit);
bool service_is_running(const Service *service);
