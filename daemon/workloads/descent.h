/* SPDX-License-Identifier: MIT */
/* Whose a thread's mask is.
 *
 * It follows descent. A fork event names the parent, the child starts with the parent's provenance,
 * and it is ours if it still has the mask that this provenance gave. The kernel does not say which
 * thread made a new thread, and after lost events it says nothing at all. Then every possible creator
 * is heard: if they agree, that is the answer, and otherwise the thread is marked as doubtful. */
#pragma once

#include "workloads/processes.h"
#include "workloads/start-masks.h"

typedef struct Donor {
        const Cgroup *cgroup;
        Provenance *provenance;
} Donor;

/* What one refresh needs to trace the threads that it has read. */
typedef struct Tracer {
        ProcessTable *table;
        const StartMasks *start_masks; /* By unit. */
        usec_t time;
        VECTOR(Donor) everyone; /* Only after lost events. */
        Provenance *shared;
        unsigned n_reset; /* Threads of ours that something has set free. */
} Tracer;

/* This comes before and after the processes are read, since one may have forked in either of two cgroups. */
int tracer_gather_donors(Tracer *tracer);
void tracer_done(Tracer *tracer);
/* Whether a process that no rule matches may still carry CPUs of ours. */
bool tracer_suspects(const Tracer *tracer, const Process *process);
/* Settles the owner of each stale thread. The process's ancestors come first. */
int tracer_classify(Tracer *tracer, Process *process);

/* These take in an event about a process that is in the table. */
int descent_note_fork(ProcessTable *table, Process *parent, const ProcessEvent *event);
int descent_note_thread(Process *process, const ProcessEvent *event);
int descent_note_exec(Process *process, const ProcessEvent *event);
/* What was heard of but not yet read may have exited since, and left its number to another. */
void descent_note_loss(ProcessTable *table);
/* The entry may now stand for another of its process's threads. Its provenance is heard with theirs. */
void thread_trace_again(Thread *thread, usec_t born_at);

/* Forgets what no child can inherit any more. Every birth up to `time` must have been accounted for. */
int descent_expire(ProcessTable *table, usec_t time);
void descent_clear_doubts(ProcessTable *table);

/* Whether the kernel shows `affinity` for a thread that asked for `request` and may have `allowed`. */
bool mask_shows_as(const PackedSet *request, const PackedSet *affinity, const Set *allowed);
/* The kernel shows a mask without the CPUs that are offline or outside the cpuset. A thread that has all
 * that it may have is taken not to have asked for less, so that it grows with its cpuset after a revert. */
Set thread_infer_request(const ProcessTable *table, const Process *process, const Thread *thread);

/* A move is announced before it is made, so that the state file knows of it first, and is then confirmed or
 * withdrawn. `values` needs no original, and with nothing given it releases the thread. `*shared` is as in
 * provenance_push(). */
int thread_announce_move(ProcessTable *table, const Process *process, Thread *thread, Provenance values,
                         Provenance **shared);
int thread_confirm_move(ProcessTable *table, Process *process, Thread *thread, Set cpus);
void thread_withdraw_move(ProcessTable *table, Process *process, Thread *thread, int refusal);

/* A process that asks to be placed hands over the CPUs that it has, whoever chose them. If it asks again, it has
 * moved itself on our behalf, and keeps its original. */
int process_entrust(ProcessTable *table, Process *process, usec_t time);
