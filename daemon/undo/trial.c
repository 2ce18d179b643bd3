/* SPDX-License-Identifier: MIT */
#include "undo/undo.h"

static int compare_pid(const void *pid, const void *process) {
        return COMPARE(*(const pid_t *) pid, ((const TrialProcess *) process)->pid);
}

static void trial_process_done(TrialProcess *process) {
        free(process->given);
        page_shares_done(&process->shares);
        *process = (TrialProcess){};
}

void trial_record_done(TrialRecord *trial) {
        FOREACH(process, trial->processes)
                trial_process_done(process);
        vector_done(&trial->processes);
        rule_unref(trial->rule);
        free(trial->name);
        *trial = (TrialRecord){};
}

int undo_begin_trial(Undo *undo, const Rule *rule) {
        assert(undo->trial.stage == TRIAL_NONE);

        if (replace_string(&undo->trial.name, rule->name) < 0)
                return -ENOMEM;
        undo->trial.rule = rule_ref(rule);
        undo->trial.stage = TRIAL_WITHOUT;
        return 0;
}

void undo_set_trial_stage(Undo *undo, TrialStage stage) {
        bool was_stored = trial_is_stored(&undo->trial);

        undo->trial.stage = stage;
        undo->dirty |= trial_is_stored(&undo->trial) != was_stored;
        if (stage == TRIAL_NONE)
                trial_record_done(&undo->trial);
}

static TrialProcess *find_entry(const TrialRecord *trial, pid_t pid, uint64_t start) {
        TrialProcess *entry = vector_find(&trial->processes, &pid, compare_pid);

        return entry && entry->start == start ? entry : NULL;
}

const TrialProcess *trial_find_process(const TrialRecord *trial, const ProcessTable *table, const Process *process) {
        const Cgroup *cgroup = process->cgroup;

        for (unsigned depth = 0; process && process->cgroup == cgroup && depth < ANCESTRY_MAX; depth++) {
                const TrialProcess *entry = find_entry(trial, process->pid, process->start);

                if (entry)
                        return entry;
                process = process_table_find(table, process->parent);
        }
        return NULL;
}

TrialProcess *trial_record_add(TrialRecord *trial, pid_t pid, uint64_t start) {
        TrialProcess *entry = vector_find(&trial->processes, &pid, compare_pid);

        if (!entry)
                entry = vector_insert(&trial->processes, vector_bound(&trial->processes, &pid, compare_pid));
        if (entry && (entry->pid != pid || entry->start != start)) {
                trial_process_done(entry);
                *entry = (TrialProcess){ pid, start };
        }
        return entry;
}

static bool is_matched(const TrialRecord *trial, const Process *process) {
        FOREACH(workload, process->workloads)
                if ((*workload)->rule == trial->rule)
                        return true;
        return false;
}

static int note_given_cpus(TrialProcess *entry, const Process *process) {
        Set given = {};

        FOREACH(thread, process->threads)
                if (thread->owner == MASK_OURS)
                        given = set_or(given, unpack(thread->affinity));
        free(TAKE_PTR(entry->given));
        return set_empty(given) ? 0 : packed_store(&entry->given, given);
}

int undo_note_trial_processes(Undo *undo, const Workloads *workloads) {
        TrialRecord *trial = &undo->trial;

        assert(trial->stage == TRIAL_PREPARING);

        for (size_t i = trial->processes.n; i-- > 0;) {
                TrialProcess *entry = &trial->processes.items[i];
                const Process *process = process_table_find(&workloads->table, entry->pid);

                if (process && is_matched(trial, process))
                        continue;
                trial_process_done(entry);
                vector_remove(&trial->processes, i);
        }

        FOREACH(process, workloads->table.processes) {
                TrialProcess *entry;

                if (!is_matched(trial, *process))
                        continue;
                entry = trial_record_add(trial, (*process)->pid, (*process)->start);
                if (!entry || note_given_cpus(entry, *process) < 0)
                        return -ENOMEM;
                if (trial->processes.n > TRIAL_PROCESSES_MAX)
                        return -E2BIG;
        }
        return 0;
}

int undo_note_trial_births(Undo *undo, const Workloads *workloads) {
        TrialRecord *trial = &undo->trial;
        Set given_to_any = {};

        FOREACH(entry, trial->processes)
                given_to_any = set_or(given_to_any, unpack(entry->given));

        FOREACH(process, workloads->table.processes) {
                const TrialProcess *ancestor;
                TrialProcess *entry;
                Set given;

                if (!is_matched(trial, *process) || find_entry(trial, (*process)->pid, (*process)->start))
                        continue;
                /* A service that has restarted has no ancestor here, and the same rules as before. */
                ancestor = trial_find_process(trial, &workloads->table, *process);
                given = ancestor ? unpack(ancestor->given) : given_to_any;
                entry = trial_record_add(trial, (*process)->pid, (*process)->start);
                if (!entry || (!set_empty(given) && packed_store(&entry->given, given) < 0))
                        return -ENOMEM;
                undo->dirty = true;
        }
        return 0;
}

void undo_note_trial_shares(Undo *undo, pid_t pid, uint64_t start, PageShares *shares) {
        TrialProcess *entry = find_entry(&undo->trial, pid, start);

        if (!entry || entry->has_shares)
                return;
        entry->shares = TAKE_STRUCT(*shares);
        entry->has_shares = true;
}

void undo_forget_trial_cpus(Undo *undo) {
        FOREACH(process, undo->trial.processes)
                free(TAKE_PTR(process->given));
        undo->dirty |= trial_is_stored(&undo->trial);
}

int undo_list_registered_rules(const Undo *undo, RuleList *rules) {
        Rule *tried = trial_rule_is_in_force(&undo->trial) ? undo->trial.rule : NULL;
        const Registration *replaced = tried ? undo_find_registration(undo, tried->name) : NULL;

        FOREACH(registration, undo->registrations)
                if (vector_append(rules, registration == replaced ? tried : registration->rule) < 0)
                        return -ENOMEM;
        return tried && !replaced ? vector_append(rules, tried) : 0;
}
