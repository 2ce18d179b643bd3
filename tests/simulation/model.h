/* SPDX-License-Identifier: MIT */
/* The kernel's part for the machine's processes.
 *
 * Every thread has two affinities. Whatever a program or systemd does happens to both, by the kernel's rules, and
 * what numatune does happens only to the real one. The shadow is thus what the thread would have had without it. */
#pragma once

#include "machine.h"

/* Ids are so few that they are reused all the time. */
#define FIRST_ID 100
#define N_IDS 20

typedef enum Name {
        NAME_SH,
        NAME_FOO,
        NAME_BAR,
        NAME_IO,
        N_NAMES,
} Name;

typedef enum Slice {
        SLICE_SYSTEM,
        SLICE_WORK,
        SLICE_USER,
        N_SLICES,
} Slice;

typedef enum UnitId {
        UNIT_A,
        UNIT_B,
        UNIT_C,
        N_SERVICES,
        UNIT_JOB = N_SERVICES,
        UNIT_SESSION,
        N_UNITS,
} UnitId;

typedef struct Affinity {
        Mask mask;    /* The kernel shows it without the CPUs that are offline. */
        Mask request; /* Of the last sched_setaffinity(). Linux 6.2 and later remember it. */
} Affinity;

typedef struct Task Task;

/* A thread. The leader also stands for its process. */
struct Task {
        pid_t id;
        Task *leader; /* NULL while the id is free. */
        uint64_t start;
        Name name;
        Affinity real, shadow;
        bool murky; /* No observer could be sure of its shadow, even with every event. */
        bool has_unseen_start_mask;
        bool has_unseen_exit; /* The id has become free since the last pass. */

        /* These count only in a leader. */
        Task *parent; /* NULL for PID 1. */
        UnitId unit;
        int serial;
        Set ancestry;      /* The serials of its ancestors, and its own. */
        uint64_t lineages; /* The oracle's marks, which a fork hands on and a move ends. */
        /* With both, two of its threads may have the same mask from numatune, and different shadows. */
        bool had_own_pin, had_overridden_pin;
};

typedef struct Model {
        Machine *machine;
        bool keeps_requests;
        bool has_events, losing_events;
        Mask cpusets[N_SLICES]; /* 0 until the controller is turned on. */
        Task tasks[N_IDS];
        int n_processes;    /* That there have ever been. */
        Set named[N_NAMES]; /* The serials of those that have ever had the name. */
} Model;

#define TASK_FOREACH(task, model)           \
        FOREACH_ARRAY(task, (model)->tasks) \
                if (task->leader)

const char *name_text(Name name);
const char *slice_name(Slice slice);
const char *unit_name(UnitId unit);
Slice unit_slice(UnitId unit);

void model_boot(Model *model, Machine *machine, bool keeps_requests, bool has_events);
/* These go before and after each turn of the daemon. */
void model_show_time(const Model *model);
void model_take_moves(Model *model);

/* A new task takes the place `task`, which has to be free. PID 1 gives it `cpus`, unless that is 0. */
void model_start(Model *model, Task *task, UnitId unit, Name name, Mask cpus);
void model_fork(Model *model, Task *task, Task *creator);
void model_clone(Model *model, Task *task, Task *creator);
void model_exec(Model *model, Task *task, Name name);
void model_rename(Model *model, Task *task, Name name);
/* A leader takes its process with it. */
void model_exit(Model *model, Task *task);
void model_pin(Model *model, Task *task, Mask cpus);
/* This is `numatunectl run`, which moves itself where the daemon does not. */
void model_place(Model *model, Task *task, Mask cpus);
void model_move(Model *model, Task *leader, UnitId unit);
void model_set_cpuset(Model *model, Slice slice, Mask cpus);
void model_set_online(Model *model, Mask online);
/* The listener is told that it has missed something, and hears no more until it has emptied its socket. */
void model_lose_events(Model *model);

/* What the unit's cpuset allows of the CPUs that are online. */
Mask model_allowed(const Model *model, UnitId unit);

static inline Mask model_shown(const Model *model, Affinity affinity) {
        return affinity.mask & model->machine->online;
}
