/* SPDX-License-Identifier: MIT */
/* Everything that may run on one CPU, in groups that share an owner and a cause.
 *
 * What is there comes from the kernel, so that it includes what numatune does not manage. The Status tells which of it
 * is numatune's doing. All text is escaped. */
#pragma once

#include "base/text.h"
#include "status/status.h"

/* In the order in which they are shown. */
typedef enum UserKind {
        USER_IRQS,
        USER_STEERING,
        USER_SERVICE,      /* under a rule */
        USER_CONFINED,     /* other processes and NAPI threads, which somebody has kept to some CPUs */
        USER_UNCONFINED,   /* and those that may run wherever PID 1 may */
        USER_KERNEL_BOUND, /* kernel threads that run only here */
        USER_KERNEL_UNBOUND,
        N_USER_KINDS,
} UserKind;

typedef struct CpuUser {
        UserKind kind;
        char *name;
        const char *placed_by; /* numatunectl(1) lists these words */
        char *reason;          /* the same in a few words for people */
        VECTOR(int) ids;       /* of its interrupts, queues or threads */
        PackedSet *cpus;       /* all that they may use */
        unsigned n_served;     /* of its interrupts, those that the kernel now sends to this CPU */
} CpuUser;

typedef struct CpuUsers {
        VECTOR(CpuUser) groups; /* by kind, and the largest first */
        bool partial;           /* /proc hides other users' processes */
} CpuUsers;

/* The Status must be a full one. This reads every thread of the host, and waits for the kernel's network lock. */
int cpu_users_find(const Status *status, int cpu, CpuUsers *users);
void cpu_users_done(CpuUsers *users);

/* For the files that each find some kinds. */
typedef struct Kernel Kernel;

typedef struct CpuSearch {
        const Status *status;
        const Kernel *kernel;
        int cpu;
        CpuUsers *users;
} CpuSearch;

/* Adds one interrupt, queue or thread to the group that is like the draft, and returns that. NULL without memory. */
CpuUser *cpu_users_add(CpuUsers *users, const CpuUser *draft, int id, Set cpus);
int cpu_users_find_threads(const CpuSearch *search);
