/* SPDX-License-Identifier: MIT */
/* Rules applied to this host: selectors followed and lists evaluated, so that the planner needs no I/O. */
#pragma once

#include "host/steering.h"
#include "rules/rules.h"

/* Where a rule's keys point. */
typedef struct Target {
        Reason unresolved;            /* why the rule cannot apply yet */
        char via[96];                 /* the devices that its selectors led to */
        SelectorKinds selector_kinds; /* of those selectors, with %i filled in */
        bool has_nodes, has_cpus;
        PackedSet *nodes; /* from near or cpunodebind */
        PackedSet *cpus;  /* from physcpubind */
        MemoryPolicy policy;
        PackedSet *policy_nodes;
} Target;

typedef struct DeviceMatch {
        Settings settings; /* with no rule if none matches */
        int node;          /* as the rules correct it */
        Target target;
        VECTOR(LinkSteering) links; /* like Device.links; read only under a rule */
} DeviceMatch;

typedef struct DeviceMatches {
        VECTOR(DeviceMatch) devices; /* like Inventory.devices */
        VECTOR(Reason) rules;        /* like RuleSet.devices: why one matches nothing */
} DeviceMatches;

int device_matches_build(const Host *host, const RuleSet *rules, DeviceMatches *ret);
void device_matches_done(DeviceMatches *matches);

/* `instance` is what %i stands for, or NULL. */
int target_resolve(const Host *host, const DeviceMatches *matches, const Settings *settings, const char *instance,
                   Target *ret);
void target_done(Target *target);
