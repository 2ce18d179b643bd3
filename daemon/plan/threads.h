/* SPDX-License-Identifier: MIT */
/* Deals one service's threads out over its CPUs. */
#pragma once

#include "plan/planner.h"

typedef struct PlannedThread {
        Process *process;
        Thread *thread;
        bool pinned; /* It has CPUs of its own, and the rule does not force it. */
        int slot;
} PlannedThread;

/* The threads that one service decides about. */
typedef struct ThreadList {
        ServicePlan *service;
        Set cpus;
        VECTOR(PlannedThread) threads;
} ThreadList;

/* This also sets the service's counts. */
int thread_list_gather(ThreadList *list, ServicePlan *service);
void thread_list_done(ThreadList *list);
/* The guard that keeps a pinned thread where it is. */
Guard thread_guard(const Workload *workload, const Process *process, const Thread *thread);

/* `n_dealt` counts, by core, the threads that `spread` has put there for all services. Returns 1 if a
 * process with memory of its own is among those that move. */
int plan_thread_moves(const Planner *planner, ThreadList *list, unsigned *n_dealt);
