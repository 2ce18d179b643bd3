/* SPDX-License-Identifier: MIT */
#include "trial.h"
#include "base/bus-names.h"
#include "base/log.h"
#include "commands.h"
#include "plan/pages.h"
#include "plan/trial.h"

/* A stage fails if nothing has happened in it for this long. */
#define PATIENCE (30 * USEC_PER_SEC)
/* A caller that is stopped or cut off stays on the bus. numatunectl gives a measurement half as long. */
#define CALLER_PATIENCE (30 * USEC_PER_MINUTE)
/* The unit has TimeoutStopSec=10. The next daemon goes on with what is left. */
#define EXIT_PATIENCE (7 * USEC_PER_SEC)
/* A running service allocates, and a huge page moves whole, so shares never come back to the page. */
#define ASTRAY_BYTES_TOLERATED (4 * MIB)
#define ASTRAY_PART_TOLERATED 20

#define refuse(error, ...) (sd_bus_error_setf((error), BUS_ERROR_FAILED, __VA_ARGS__), -EINVAL)
/* The first reason is the one that is told. */
#define note_once(reason, ...) ((reason)->code ? (void) 0 : reason_set((reason), "trial", __VA_ARGS__))
#define fail(trial, ...) ((trial)->run.goal = GOAL_END, note_once(&(trial)->run.failure, __VA_ARGS__))
#define fall_short(trial, ...) ((trial)->run.goal = GOAL_END, note_once(&(trial)->run.shortfall, __VA_ARGS__))

static Inputs *inputs_of(const Trial *trial) {
        return &trial->reconciler->inputs;
}

static const TrialRecord *record_of(const Trial *trial) {
        return &inputs_of(trial)->undo.trial;
}

/* Whoever lacks the lock only sees in the state file what its holder is doing. */
static bool is_under_way(const Trial *trial) {
        return record_of(trial)->stage != TRIAL_NONE && trial->reconciler->authority.lock >= 0;
}

static void subject_done(TrialSubject *subject) {
        strings_done(&subject->cgroups);
        pids_done(&subject->pids);
}

static void run_done(TrialRun *run) {
        strings_done(&run->options);
        subject_done(&run->subject);
        *run = (TrialRun){};
}

static void request_pass(Trial *trial, Stale stale) {
        inputs_mark(inputs_of(trial), stale);
        scheduler_request(trial->scheduler, &(PassRequest){ .cause = CAUSE_TRIAL, .by_command = true });
}

static void set_stage(Trial *trial, TrialStage stage) {
        bool was_in_force = trial_rule_is_in_force(record_of(trial));

        share_keeper_cancel(&trial->keeper);
        undo_set_trial_stage(&inputs_of(trial)->undo, stage);
        trial->run.job_started = false;
        trial->run.deadline = now() + (stage == TRIAL_WITH || stage == TRIAL_WITHOUT ? CALLER_PATIENCE : PATIENCE);
        reason_set(&trial->run.awaited, "trial", "the daemon could make no plan");
        request_pass(trial, trial_rule_is_in_force(record_of(trial)) != was_in_force ? STALE_SERVICES : STALE_PLAN);
}

static Placement note_about(const Trial *trial, int level) {
        const TrialRecord *record = record_of(trial);

        return (Placement){ .kind = SUBJECT_SERVICE,
                            .subject = record->name,
                            .rule = record->name,
                            .units = trial_unit(record),
                            .cause = CAUSE_TRIAL,
                            .level = level };
}

static void finish(Trial *trial) {
        const char *name = record_of(trial)->name;
        TrialRun *run = &trial->run;
        Placement note = note_about(trial, run->shortfall.code ? LOG_WARNING : LOG_INFO);
        char text[4096] = "";

        if (run->shortfall.code)
                history_note(&note, "the trial is over, but not all is as it was: %s.", run->shortfall.text);
        else if (run->has_moved)
                history_note(&note, "the trial is over%s%s. Its threads and pages are back.",
                             run->failure.code ? ", because " : "", run->failure.text);

        if (run->failure.code)
                APPEND(text, "%s %s: %s.", run->has_moved ? "Ended the trial of" : "Cannot try the rule on",
                       ESCAPE(name), ESCAPE(run->failure.text));
        if (run->shortfall.code)
                APPEND(text, "%s%s is not quite as it was: %s.", text[0] ? "\n" : "", ESCAPE(name),
                       ESCAPE(run->shortfall.text));
        else if (run->failure.code && run->has_moved)
                APPEND(text, "\n%s is back as it was.", ESCAPE(name));

        set_stage(trial, TRIAL_NONE);
        /* A stopping daemon makes no further pass, and a caller may look at once. */
        (void) inputs_store_state(inputs_of(trial));
        bus_trial_ended(trial->bus, text[0] ? text : NULL);
        run_done(run);
}

static bool has_current_plan(const Trial *trial) {
        return trial->reconciler->has_plan && !(inputs_of(trial)->stale & ~STALE_PROCESS_EVENTS);
}

static TrialProgress judge(Trial *trial, Reason *why) {
        const Reconciler *reconciler = trial->reconciler;
        TrialProgress progress;

        /* numad-tune --revert makes no other plan than the revert's, which releases every thread. */
        if (reconciler->authority.options.revert)
                return reconciler->revert.active ? TRIAL_UNSETTLED : TRIAL_SETTLED;
        if (!has_current_plan(trial))
                return TRIAL_UNSETTLED;
        progress = trial_judge(&reconciler->inputs, &reconciler->memory, &reconciler->plan, why);
        if (progress == TRIAL_UNSETTLED)
                trial->run.awaited = *why;
        return progress;
}

/* Large moves take long, so the patience counts from their last step. */
static bool is_overdue(Trial *trial) {
        const PageMover *mover = &trial->reconciler->workers.page_mover;
        uint64_t steps = share_keeper_steps(&trial->keeper);

        /* The page mover tells by itself when a move is stuck. */
        if (TAKE(trial->run.steps_seen, steps) != steps ||
            (mover->current && record_of(trial)->stage == TRIAL_APPLYING))
                trial->run.deadline = MAX(trial->run.deadline, now() + PATIENCE);
        return now() >= trial->run.deadline;
}

/* Runs the stage's one job. Returns 1 once it has ended well. */
static int run_job(Trial *trial, int (*start)(ShareKeeper *keeper)) {
        const Job *move = trial->reconciler->workers.page_mover.current;

        reason_set(&trial->run.awaited, "trial",
                   "its memory cannot be reached, because a process is blocked in the kernel");
        /* A move that the plan no longer wants may be in the middle of a batch. */
        if (trial->keeper.current || (!trial->run.job_started && move && move->cancelled))
                return 0;
        if (!TAKE(trial->run.job_started, true))
                return start(&trial->keeper);
        return trial->keeper.error < 0 ? trial->keeper.error : 1;
}

static int note_subject(Trial *trial) {
        const Process *oldest = NULL;
        TrialRun *run = &trial->run;

        subject_done(&run->subject);
        FOREACH(slot, inputs_of(trial)->workloads.all) {
                const Workload *workload = *slot;

                if (workload->rule != record_of(trial)->rule || workload->processes.n == 0)
                        continue;
                if (workload->whole && strings_add(&run->subject.cgroups, workload->cgroup) < 0)
                        return -ENOMEM;
                FOREACH(process, workload->processes) {
                        if (!workload->whole && vector_append(&run->subject.pids, (*process)->pid) < 0)
                                return -ENOMEM;
                        if (!oldest || (*process)->start < oldest->start)
                                oldest = *process;
                }
        }
        if (oldest && run->oldest.pid == 0)
                run->oldest = (ProcessIdentity){ oldest->pid, oldest->start };
        return undo_note_trial_processes(&inputs_of(trial)->undo, &inputs_of(trial)->workloads);
}

/* Returns 1 once the originals are known. */
static int note_originals(Trial *trial) {
        int r = trial->run.job_started ? 0 : note_subject(trial);

        return r < 0 ? r : run_job(trial, share_keeper_read);
}

static void note_effect(Trial *trial) {
        Placement note = note_about(trial, LOG_INFO);

        if (!TAKE(trial->run.has_moved, true))
                history_note(&note, "a trial begins. Its rule comes and goes until the trial is over.");
}

static void prepare(Trial *trial) {
        Inputs *inputs = inputs_of(trial);
        Reason why;
        TrialProgress progress = judge(trial, &why);
        int r = progress == TRIAL_SETTLED ? note_originals(trial) : 0;

        if (progress == TRIAL_FAILED)
                fail(trial, "%s", why.text);
        else if (r == -E2BIG)
                fail(trial, "it has more processes than the limit of %d", TRIAL_PROCESSES_MAX);
        else if (r < 0)
                fail(trial, "where its pages are cannot be read: %s", strerror(-r));
        if (r <= 0)
                return;

        set_stage(trial, TRIAL_APPLYING);
        r = inputs_store_state(inputs);
        if (r < 0) {
                fail(trial, "the originals cannot be saved in /run: %s", strerror(-r));
                set_stage(trial, TRIAL_WITHOUT);
        } else if (trial->reconciler->plan.n_trial_moves > 0 || record_of(trial)->rule->settings.exclusive)
                note_effect(trial);
}

static bool has_moved_pages(const Trial *trial) {
        FOREACH(workload, inputs_of(trial)->workloads.all)
                if ((*workload)->rule == record_of(trial)->rule &&
                    memory_of_workload(&trial->reconciler->memory, (*workload)->serial)->pages.moved_at >
                            trial->run.began)
                        return true;
        return false;
}

/* The tried rule takes the keys of earlier ones along, and a physcpubind among them wins over its `near`. */
static void fail_without_effect(Trial *trial) {
        FOREACH(service, trial->reconciler->plan.services) {
                const Settings *settings = &service->workload->settings;
                const Rule *binder = settings_source(settings, KEY_PHYSCPUBIND);

                if (service->workload->rule != record_of(trial)->rule || service->n_threads == 0)
                        continue;
                if (binder && binder != record_of(trial)->rule)
                        fail(trial,
                             "the rule would change nothing, because physcpubind (%.150s) still applies; give "
                             "--physcpubind or --cpunodebind to replace it",
                             ORIGIN(settings_origin(settings, KEY_PHYSCPUBIND)));
                fail(trial, "the rule would change nothing, because the service is already %s", service->reason.text);
        }
        fail(trial, "the rule would change nothing");
}

static void apply(Trial *trial) {
        Reason why;
        TrialProgress progress = judge(trial, &why);

        if (progress == TRIAL_FAILED)
                fail(trial, "%s", why.text);
        if (progress != TRIAL_SETTLED)
                return;

        if (has_moved_pages(trial))
                note_effect(trial);
        if (!trial->run.has_moved)
                fail_without_effect(trial);
        set_stage(trial, trial->run.has_moved ? TRIAL_WITH : TRIAL_WITHOUT);
}

static void release(Trial *trial) {
        Reason why;
        TrialProgress progress = judge(trial, &why);

        if (progress == TRIAL_FAILED)
                fall_short(trial, "%s", why.text);
        if (progress != TRIAL_UNSETTLED)
                set_stage(trial, TRIAL_RETURNING);
}

static void return_pages(Trial *trial) {
        const PageReturn *outcome = &trial->keeper.outcome;
        Reason why;
        TrialProgress progress = trial->run.job_started ? TRIAL_SETTLED : judge(trial, &why);
        int r;

        if (progress == TRIAL_FAILED)
                fall_short(trial, "%s", why.text);
        r = progress == TRIAL_UNSETTLED ? 0 : run_job(trial, share_keeper_return);
        if (r == 0)
                return;

        if (r < 0)
                fall_short(trial, "its pages could not all be moved back: %s",
                           r == -ENOMEM ? "their node is full" : strerror(-r));
        else if (outcome->astray > ASTRAY_BYTES_TOLERATED + outcome->bytes / ASTRAY_PART_TOLERATED)
                fall_short(trial, "%s of its memory could not be moved back, because it is in use or shared by now",
                           FORMAT_BYTES(outcome->astray));
        set_stage(trial, TRIAL_WITHOUT);
}

static void keep(Trial *trial) {
        const Rule *rule = record_of(trial)->rule;
        ProcessStat process = { .id = rule->match.pid, .start = rule->match.pid_start };
        Placement note = note_about(trial, LOG_INFO);
        Inputs *inputs = inputs_of(trial);
        Reason why;
        int r = inputs_register(inputs, rule->name, process.id > 0 ? &process : NULL, false, &trial->run.options, &why);

        if (r < 0) {
                fail(trial, "the rule cannot be registered: %s", r == -EINVAL ? why.text : strerror(-r));
                return;
        }
        history_note(&note, "the trial is over, and its rule is kept.");
        (void) history_follow_registrations(&trial->reconciler->history, inputs, CAUSE_TRIAL);
        trial->run.has_moved = false;
        finish(trial);
}

#define DESCRIBE_SIDE(cpus) (set_empty(cpus) ? "none" : SET_LIST(cpus))

/* While the caller measures. It is answered from here, so each answer also says that the last phase was sound. */
static void rest(Trial *trial, TrialSide *side) {
        const Reconciler *reconciler = trial->reconciler;
        TrialRun *run = &trial->run;
        Reason why;
        Set cpus;

        if (!has_current_plan(trial) || !trial_planned_cpus(&reconciler->inputs, &reconciler->plan, &cpus))
                return;
        if (side == &run->with && judge(trial, &why) == TRIAL_FAILED)
                fail(trial, "%s", why.text);
        else if (side->known && !set_equal(cpus, side->cpus))
                fail(trial, "the CPUs that it is given %s the rule have changed from %.60s to %.60s",
                     side == &run->with ? "with" : "without", DESCRIBE_SIDE(side->cpus), DESCRIBE_SIDE(cpus));
        else if (run->goal == GOAL_KEEP)
                keep(trial);
        else {
                *side = (TrialSide){ true, cpus };
                if (run->goal == (side == &run->with ? GOAL_WITH : GOAL_WITHOUT))
                        bus_trial_settled(trial->bus, record_of(trial)->rule, &run->subject, &cpus);
                else
                        run->leaves = true;
        }
}

static const char *explain_mode(const Authority *authority) {
        if (authority->mode == MODE_PAUSED)
                return "the daemon is paused; 'numatunectl resume' lets it act";
        if (authority->mode == MODE_UNSAFE)
                return "the daemon only watches, because its rules have a mistake; 'numatunectl check' shows it";
        return authority->options.dry_run ? "the daemon was started with --dry-run, and changes nothing"
                                          : "the daemon only watches; set 'mode = act' and reload";
}

static void check_conditions(Trial *trial) {
        const ProcessIdentity *oldest = &trial->run.oldest;
        ProcessStat stat;
        int r;

        if (trial->run.goal == GOAL_END)
                return;
        if (!authority_is_acting(&trial->reconciler->authority))
                fail(trial, "%s", explain_mode(&trial->reconciler->authority));
        if (oldest->pid == 0)
                return;
        r = thread_read(inputs_of(trial)->host.kernel, oldest->pid, oldest->pid, &stat);
        if (r == FACT_ABSENT || (r == FACT_FOUND && (stat.start != oldest->start || stat.zombie)))
                fail(trial, "it has stopped or restarted (process %d has gone)", oldest->pid);
}

static void give_up_waiting(Trial *trial) {
        TrialStage stage = record_of(trial)->stage;
        unsigned seconds = PATIENCE / USEC_PER_SEC;

        if (stage == TRIAL_WITH || stage == TRIAL_WITHOUT)
                fail(trial, "its caller has been silent for %u minutes",
                     (unsigned) (CALLER_PATIENCE / USEC_PER_MINUTE));
        else if (!trial_is_undoing(record_of(trial)))
                fail(trial, "it has not settled within %u s: %.250s", seconds, trial->run.awaited.text);
        else {
                fall_short(trial, "it has not settled within %u s: %.250s", seconds, trial->run.awaited.text);
                set_stage(trial, stage == TRIAL_RELEASING ? TRIAL_RETURNING : TRIAL_WITHOUT);
        }
}

static void work_on_stage(Trial *trial) {
        TrialStage stage = record_of(trial)->stage;

        if (stage == TRIAL_RELEASING)
                release(trial);
        else if (stage == TRIAL_RETURNING)
                return_pages(trial);
        else if (trial->run.goal == GOAL_END)
                return;
        else if (stage == TRIAL_PREPARING)
                prepare(trial);
        else if (stage == TRIAL_APPLYING)
                apply(trial);
        else
                rest(trial, stage == TRIAL_WITH ? &trial->run.with : &trial->run.without);
}

/* Turns toward the other side, or toward the end. */
static void leave_side(Trial *trial) {
        TrialStage stage = record_of(trial)->stage;
        Inputs *inputs = inputs_of(trial);

        if (stage == TRIAL_APPLYING || stage == TRIAL_WITH) {
                /* Without memory, most of them are still found through their parents. */
                (void) undo_note_trial_births(&inputs->undo, &inputs->workloads);
                set_stage(trial, TRIAL_RELEASING);
        } else if (stage == TRIAL_WITHOUT && trial->run.goal == GOAL_WITH)
                set_stage(trial, TRIAL_PREPARING);
        else if (stage == TRIAL_WITHOUT || stage == TRIAL_PREPARING)
                finish(trial);
}

void trial_tend(Trial *trial) {
        if (!is_under_way(trial))
                return;
        /* The state file had it, so it is the last daemon's. */
        if (trial->run.deadline == 0) {
                fail(trial, "the daemon stopped in the middle of it");
                trial->run.has_moved = true;
                trial->run.deadline = now() + PATIENCE;
        }

        check_conditions(trial);
        work_on_stage(trial);
        if (is_under_way(trial) && is_overdue(trial))
                give_up_waiting(trial);
        if (is_under_way(trial) && (TAKE(trial->run.leaves, false) || trial->run.goal == GOAL_END))
                leave_side(trial);
        if (is_under_way(trial))
                scheduler_arm(trial->scheduler, TIMER_ALARM, MIN(trial->run.deadline, trial->exit_by ?: UINT64_MAX));
}

static int compile_rule(const Inputs *inputs, const char *name, const Strings *options, Rule **ret,
                        sd_bus_error *error) {
        IdSpaces ids = topology_id_spaces(&inputs->host.topology);
        ProcessStat process = {};
        char pid_name[32];
        Reason why;
        int r;

        r = command_find_process(inputs, &name, &process, pid_name, error);
        if (r < 0)
                return r;
        r = rule_from_options(name, process.id, process.start, options, &ids, ret, &why);
        return r == -EINVAL ? sd_bus_error_set(error, BUS_ERROR_BAD_RULES, ESCAPE(why.text)) : r;
}

static int on_begin(void *userdata, const char *subject, const Strings *options, sd_bus_error *error) {
        _cleanup_(rule_unrefp) Rule *rule = NULL;
        _cleanup_(run_done) TrialRun run = { .goal = GOAL_WITH };
        Trial *trial = userdata;
        int r;

        if (!authority_is_acting(&trial->reconciler->authority))
                return refuse(error, "Cannot try a rule, because %s.", explain_mode(&trial->reconciler->authority));
        if (is_under_way(trial))
                return refuse(error,
                              "A trial of %s is under way. Wait for its end: two at once would disturb each other.",
                              ESCAPE(record_of(trial)->name));
        r = compile_rule(inputs_of(trial), subject, options, &rule, error);
        if (r < 0)
                return r;
        if (rule->watched)
                return refuse(error, "A trial has to apply its rule, so it does not go with mode = watch.");
        FOREACH(option, *options)
                if (strings_add(&run.options, *option) < 0)
                        return -ENOMEM;
        r = undo_begin_trial(&inputs_of(trial)->undo, rule);
        if (r < 0)
                return r;

        run.began = kernel_now(inputs_of(trial)->host.kernel);
        trial->run = TAKE_STRUCT(run);
        set_stage(trial, TRIAL_PREPARING);
        return 0;
}

/* The pass reads the threads anew, and trial_tend() follows it. A trial that is ending stays so. */
static int aim_at(Trial *trial, TrialGoal goal) {
        if (trial->run.goal != GOAL_END)
                trial->run.goal = goal;
        request_pass(trial, STALE_THREADS | STALE_PLAN);
        return 0;
}

static int on_switch(void *userdata, bool with_rule, sd_bus_error *error) {
        Trial *trial = userdata;

        if (!trial_is_undoing(record_of(trial)))
                trial->run.deadline = now() + CALLER_PATIENCE;
        return aim_at(trial, with_rule ? GOAL_WITH : GOAL_WITHOUT);
}

static int on_end(void *userdata, bool keeps, sd_bus_error *error) {
        Trial *trial = userdata;

        if (keeps && trial->run.goal != GOAL_END && (record_of(trial)->stage != TRIAL_WITH || trial->bus->call))
                return refuse(error, "Only a rule that is in force can be kept. Switch to it first.");
        return aim_at(trial, keeps ? GOAL_KEEP : GOAL_END);
}

static void on_abandon(void *userdata) {
        Trial *trial = userdata;

        if (trial->run.goal != GOAL_END)
                fail(trial, "its caller has gone");
        request_pass(trial, STALE_PLAN);
}

void trial_open(Trial *trial, Reconciler *reconciler, Scheduler *scheduler, BusTrial *bus) {
        static const TrialHandlers handlers = { on_begin, on_switch, on_end, on_abandon };

        *trial = (Trial){ reconciler, scheduler, bus, .keeper.context = &reconciler->workers.context };
        *bus = (BusTrial){ &handlers, trial };

        /* A daemon that only watches has taken no lock so far. */
        if (record_of(trial)->stage != TRIAL_NONE && !reconciler->authority.options.dry_run)
                (void) authority_take_lock(&reconciler->authority, &reconciler->inputs);
}

void trial_done(Trial *trial) {
        share_keeper_cancel(&trial->keeper);
        run_done(&trial->run);
}

bool trial_is_ending(const Trial *trial) {
        return is_under_way(trial) && trial->run.goal == GOAL_END;
}

bool trial_prepare_exit(Trial *trial) {
        if (!is_under_way(trial) || trial->exit_by > 0)
                return false;
        fail(trial, "the daemon is being stopped");
        trial->exit_by = now() + EXIT_PATIENCE;
        request_pass(trial, STALE_PLAN);
        return true;
}

bool trial_allows_exit(const Trial *trial) {
        return trial->exit_by > 0 && (!is_under_way(trial) || now() >= trial->exit_by);
}
