/* SPDX-License-Identifier: MIT */
/* One thing that a service rule applies to: a unit, a cgroup, or the matching processes of one cgroup. */
#pragma once

#include "host/target.h"
#include "state/members.h"
#include "workloads/memory-usage.h"

/* The daemon's progress in moving an instance's pages. */
typedef struct Migration {
        PackedSet *nodes; /* where they should be */
        usec_t due;       /* when to look at them next; 0 for never */
        bool moving;
        uint64_t moved, total; /* bytes, of the move under way or the last one */
        unsigned attempts;
        int error;
} Migration;

struct Instance {
        const Rule *rule;
        char *key;       /* the unit, or else the cgroup; empty for a rule that matches nothing */
        char *unit;      /* or NULL */
        char *cgroup;    /* or NULL while nothing runs */
        bool whole;      /* it is all that runs in its cgroup */
        bool listed;     /* its unit is installed, so it is kept while nothing runs */
        bool overridden; /* a later rule has taken over what this one matches */
        Settings settings;
        Target target;
        bool resolved;             /* its unit files have been read, and its target at least once */
        const char *own_placement; /* the setting with which its unit places itself */
        PackedSet *cpuset;         /* if one narrows its cgroup */
        VECTOR(Member *) members;

        uint64_t cpu_time; /* microseconds, as of `measured_at` */
        usec_t measured_at;
        double cpu_use;  /* in CPUs; negative until it is measured */
        double pressure; /* negative where unknown */
        uint64_t footprint;

        MemoryUsage survey;
        usec_t surveyed_at; /* 0 for never */
        usec_t survey_age;  /* UINT64_MAX if there is no survey of these processes */
        Migration migration;
        char logged[64]; /* the state that the journal last heard of */
};

Instance *instance_new(const Rule *rule, const char *key);
void instance_free(Instance *instance);
DEFINE_CLEANUP(Instance *, instance_free)

/* A process's name is cut at 15 bytes, which its rule need not know. */
bool comm_matches(const char *pattern, const char *comm);
/* The instance that decides about a thread: the last of its process's that matches it. */
Instance *task_instance(const Member *member, const Task *task);

int instance_resolve(Instance *instance, Host *host, const DeviceMatches *matches);
void instance_measure(Instance *instance, const Kernel *kernel, usec_t time);
/* The oldest process first. */
int instance_list_pids(const Instance *instance, Pids *ret);
char *instance_title(const Instance *instance, char *buffer, size_t size);
#define INSTANCE_TITLE(instance) instance_title((instance), (char[600]){}, 600)
