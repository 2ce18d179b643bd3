/* SPDX-License-Identifier: MIT */
/* Deals one service's threads out over its CPUs. */
#pragma once

#include "plan/planner.h"

typedef struct PlannedThread {
        Process *process;
        Thread *thread;
        Guard guard;  /* What keeps it where it is, or 0. */
        bool pinned;  /* It has a guard, and the rule does not or cannot force that. */
        bool outside; /* Its cpuset has none of the rule's CPUs. */
        bool has_all; /* It has all the CPUs that an ordinary thread of its cgroup would. */
        int slot;
} PlannedThread;

/* The threads that one service decides about. */
typedef struct ThreadList {
        ServicePlan *service;
        Set cpus;
        VECTOR(PlannedThread) threads;
} ThreadList;

/* This also sets the service's counts. */
int thread_list_gather(const Planner *planner, ThreadList *list, ServicePlan *service);
void thread_list_done(ThreadList *list);
/* Gives those that are ours their originals back. */
int thread_list_release(const Planner *planner, const ThreadList *list);

/* `n_dealt` counts, by core, the threads that `spread` has put there for all services. Returns 1 if a
 * process with memory of its own is among those that move. */
int plan_thread_moves(const Planner *planner, ThreadList *list, unsigned *n_dealt);
