/* SPDX-License-Identifier: MIT */
/* Gathers a plan's thread moves into one entry for each service. */
#pragma once

#include "apply/apply.h"

/* The threads of one service that have been moved the same way, for the same reason. */
typedef struct ThreadGroup {
        const ServicePlan *service;    /* NULL if they were released. */
        const TrackedService *tracked; /* NULL if it is not known what they belonged to. */
        char title[600];
        Trigger trigger;
        bool stragglers; /* Their service's own move is over. */
        unsigned n_threads;
        Set from, to;
        char names[1024], units[1024];
} ThreadGroup;

typedef VECTOR(ThreadGroup) ThreadGroups;

static inline void thread_groups_done(ThreadGroups *groups) {
        vector_done(groups);
}

/* How a thread was before its move. */
typedef struct ThreadBefore {
        Set cpus;
        MaskOwner owner;
} ThreadBefore;

int thread_groups_add(ThreadGroups *groups, const Applier *applier, const ThreadMove *move, const ThreadBefore *before);
/* Adds them to the history, and empties the list. */
int thread_groups_tell(ThreadGroups *groups, const Applier *applier);
int tell_held_back(const Applier *applier, const ServicePlan *service);
