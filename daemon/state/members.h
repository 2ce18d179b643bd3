/* SPDX-License-Identifier: MIT */
/* The processes that a rule matches, or that still carry CPUs that we gave.
 *
 * Threads inherit their CPUs, so ours spread without our doing. A Claim lists the masks that we have
 * given to a family of processes. A new thread with one of them is ours; with the system's default it
 * is free; with anything else it has pinned itself. */
#pragma once

#include "kernel/process.h"
#include "workloads/cgroup.h"

typedef struct Claim {
        char *cgroup;        /* if set, every process in it belongs to the family */
        PackedSet *original; /* what its threads go back to */
        VECTOR(PackedSet *) masks;
        bool used;
} Claim;

typedef enum Ownership {
        TASK_FREE,
        TASK_OURS,
        TASK_PINNED,
} Ownership;

typedef struct Instance Instance;

typedef struct Task {
        pid_t tid;
        uint64_t start;
        char name[COMM_LENGTH + 1];
        bool running, seen;
        PackedSet *affinity; /* NULL until it is read */
        PackedSet *given;    /* by us */
        PackedSet *original; /* where it differs from the claim's */
        bool pinned;         /* it was, when first seen */
        Ownership ownership;
        int refusal; /* errno of the last move */
} Task;

typedef struct Member {
        ProcessStat stat;
        char *cgroup;
        Strings lineages; /* see Rule.lineage */
        Claim *claim;
        VECTOR(Task) tasks;           /* by tid */
        VECTOR(Instance *) instances; /* in the order of their rules */
        bool seen, fresh;             /* in this scan: it exists; it has been read and not yet matched */
} Member;

typedef struct Members {
        VECTOR(Member *) all; /* by pid */
        VECTOR(Claim *) claims;
} Members;

Member *members_find(const Members *members, pid_t pid);
/* Returns the one that has this pid and start time, new if need be. */
Member *members_ensure(Members *members, const ProcessStat *stat);
void member_free(Member *member);
void members_done(Members *members);

Task *member_ensure_task(Member *member, pid_t tid, uint64_t start);
/* A `tid` of 0 reads all threads. */
int member_read_tasks(Member *member, const Kernel *kernel, pid_t tid);
/* `inherited` is what the unit's drop-in gives it, if anything. */
int member_classify_tasks(Member *member, const Set *online, const Set *unpinned, const PackedSet *inherited);
bool member_carries_ours(const Member *member);

Claim *members_add_claim(Members *members, const char *cgroup, Set original);
Claim *members_find_claim(const Members *members, const char *cgroup);
bool claim_has(const Claim *claim, const PackedSet *mask);
int claim_add(Claim *claim, const PackedSet *mask);
/* Returns whether any went. */
bool members_drop_unused_claims(Members *members);
