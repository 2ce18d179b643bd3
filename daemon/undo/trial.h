/* SPDX-License-Identifier: MIT */
/* The rule that is on trial, and the originals of what it moves.
 *
 * The rule is never stored, so it cannot outlive the daemon. The originals are, for as long as something may be away
 * from them, and a daemon that finds them goes on at TRIAL_RELEASING. */
#pragma once

#include "base/document.h"
#include "kernel/page-shares.h"
#include "rules/rules.h"
#include "workloads/workloads.h"

#define TRIAL_PROCESSES_MAX 4096

typedef struct Undo Undo;

/* After the last comes TRIAL_WITHOUT again, or the end. */
typedef enum TrialStage {
        TRIAL_NONE,
        TRIAL_WITHOUT,
        TRIAL_PREPARING, /* The rule is in force but moves nothing, while the guards and the originals are seen to. */
        TRIAL_APPLYING,
        TRIAL_WITH,
        TRIAL_RELEASING, /* The rule is gone, and the threads get their original CPUs. */
        TRIAL_RETURNING, /* The rules that had placed them do so again, and the pages go back. */
} TrialStage;

typedef struct TrialProcess {
        pid_t pid;
        uint64_t start;
        PackedSet *given; /* The CPUs that other rules had given its threads, or NULL. */
        bool has_shares;
        PageShares shares;
} TrialProcess;

typedef struct TrialRecord {
        TrialStage stage;
        char *name;
        Rule *rule;                     /* NULL in a daemon that only undoes its predecessor's trial. */
        VECTOR(TrialProcess) processes; /* By pid. */
} TrialRecord;

/* Takes a reference to the rule, and leaves the trial at TRIAL_WITHOUT. */
int undo_begin_trial(Undo *undo, const Rule *rule);
/* TRIAL_NONE forgets the trial. */
void undo_set_trial_stage(Undo *undo, TrialStage stage);
/* For before the rule moves anything: lists the processes that it matches, with their CPUs. Shares are kept. */
int undo_note_trial_processes(Undo *undo, const Workloads *workloads);
/* For before the rule goes: adds the processes that were born under it. */
int undo_note_trial_births(Undo *undo, const Workloads *workloads);
/* Takes the shares. */
void undo_note_trial_shares(Undo *undo, pid_t pid, uint64_t start, PageShares *shares);
/* After a revert, no rule's CPUs are to come back. */
void undo_forget_trial_cpus(Undo *undo);

/* Adds the registrations. While it is in force, the rule on trial stands where its own registration would. */
int undo_list_registered_rules(const Undo *undo, RuleList *rules);

void trial_record_done(TrialRecord *trial);
/* Gives the entry, new if need be, in place of any earlier process with that number. NULL without memory. */
TrialProcess *trial_record_add(TrialRecord *trial, pid_t pid, uint64_t start);
/* The process's entry, or that of the ancestor in the same cgroup from which it has its CPUs, or NULL. */
const TrialProcess *trial_find_process(const TrialRecord *trial, const ProcessTable *table, const Process *process);

static inline bool trial_rule_is_in_force(const TrialRecord *trial) {
        return trial->stage >= TRIAL_PREPARING && trial->stage <= TRIAL_WITH;
}

static inline bool trial_is_undoing(const TrialRecord *trial) {
        return trial->stage >= TRIAL_RELEASING;
}

static inline bool trial_is_stored(const TrialRecord *trial) {
        return trial->stage >= TRIAL_APPLYING;
}

/* The key `trial` of the state file. The reader takes it out of the document. */
int state_read_trial(json_object *document, TrialRecord *ret);
void state_write_trial(Doc doc, const TrialRecord *trial);

/* The one unit that is on trial, or NULL. The record that a restarted daemon finds has no rule to tell. */
static inline const char *trial_unit(const TrialRecord *trial) {
        const char *unit = trial->rule ? trial->rule->match.unit : NULL;

        return unit && !is_glob(unit) ? unit : NULL;
}
