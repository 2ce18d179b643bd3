/* SPDX-License-Identifier: MIT */
#include "apply/thread-history.h"
#include "base/log.h"
#include "workloads/cgroup.h"

/* With no rule left to name it, a process goes by its service, or else by its own name. */
static void name_by_process(const Process *process, char *buffer, size_t size) {
        char unit[NAME_MAX + 1];

        if (process->cgroup && cgroup_innermost_unit(process->cgroup->path, unit) && endswith(unit, ".service"))
                text_format(buffer, size, "%.*s", (int) (strlen(unit) - strlen(".service")), unit);
        else
                text_format(buffer, size, "%s", process->name);
}

typedef struct Attribution {
        const TrackedService *tracked;
        char title[sizeof(((ThreadGroup *) NULL)->title)];
        Trigger trigger;
        bool straggler;
} Attribution;

static void attribute(const Applier *applier, const ThreadMove *move, const ThreadBefore *before, Attribution *ret) {
        const Workload *workload =
                move->service ? move->service->workload : thread_workload(move->process, move->thread);
        const Causes *causes = &applier->history->causes;
        const TrackedService *tracked =
                workload ? causes_find(causes, workload->serial)
                         : causes_find_process(causes, &applier->inputs->workloads.table, move->process);
        Cause cause = applier->plan->request.cause;

        ret->tracked = tracked;
        if (workload)
                workload_title(workload, ret->title, sizeof(ret->title));
        else if (tracked)
                FORMAT(ret->title, "%s", tracked->title);
        else
                name_by_process(move->process, ret->title, sizeof(ret->title));

        ret->straggler = false;
        if (!plan_reverts(applier->plan) && tracked && tracked->fresh &&
            (move->service || tracked->trigger.cause != CAUSE_PROCESS))
                ret->trigger = tracked->trigger;
        else if (cause_explains_any_move(cause) || (!tracked && (cause == CAUSE_RULES || cause == CAUSE_UNREGISTER)))
                ret->trigger = trigger_of(cause);
        else {
                /* A thread that was ours, and is no longer, has been moved by somebody else. */
                const Provenance *earlier = move->thread->provenance ? move->thread->provenance->earlier : NULL;
                bool drifted = move->service && before->owner != MASK_OURS && earlier && earlier->given;

                ret->trigger = trigger_of(drifted ? CAUSE_DRIFT : CAUSE_PROCESS);
                ret->straggler = true;
        }
}

static ThreadGroup *ensure_group(ThreadGroups *groups, const ThreadMove *move, const Attribution *attribution) {
        ThreadGroup *group;

        for (size_t i = groups->n; i > 0; i--) {
                group = &groups->items[i - 1];
                if (group->service == move->service && group->trigger.cause == attribution->trigger.cause &&
                    streq(group->title, attribution->title))
                        return group;
        }

        group = vector_push(groups);
        if (!group)
                return NULL;
        group->service = move->service;
        group->tracked = attribution->tracked;
        group->trigger = attribution->trigger;
        group->stragglers = attribution->straggler;
        FORMAT(group->title, "%s", attribution->title);
        if (group->tracked)
                names_add(group->units, sizeof(group->units), group->tracked->unit);
        return group;
}

int thread_groups_add(ThreadGroups *groups, const Applier *applier, const ThreadMove *move,
                      const ThreadBefore *before) {
        char name[NAME_MAX + 1];
        Attribution attribution;
        ThreadGroup *group;

        attribute(applier, move, before, &attribution);
        group = ensure_group(groups, move, &attribution);
        if (!group)
                return -ENOMEM;

        group->n_threads++;
        group->from = set_or(group->from, before->cpus);
        group->to = set_or(group->to, unpack(move->thread->affinity));
        names_add(group->names, sizeof(group->names), FORMAT(name, "pid:%d", move->process->pid));
        /* A rule for a slice moves the units in it. */
        if (move->process->cgroup && cgroup_innermost_unit(move->process->cgroup->path, name))
                names_add(group->units, sizeof(group->units), name);
        return 0;
}

static Routine routine_of(const ThreadGroup *group, usec_t time) {
        const TrackedService *tracked = group->tracked;
        Routine routine;

        if (!group->stragglers)
                return tracked ? tracked_routine(tracked, group->trigger.cause) : (Routine){};
        if (!tracked)
                return (Routine){ .stream = "other processes" };

        /* Those of a short job are summed up with its like, and those of a lasting service under its own name. */
        routine = tracked_routine(tracked, CAUSE_PROCESS);
        if (time >= tracked->running_since + SHORT_JOB_MAX && tracked->running_since > 0)
                routine = (Routine){ tracked->title, tracked->rule->name, tracked->unit };
        routine.job = (JobId){};
        routine.minor = group->service && group->trigger.cause == CAUSE_PROCESS;
        return routine;
}

static void describe_group(const ThreadGroup *group, char *buffer, size_t size) {
        bool one = group->n_threads == 1;

        text_format(buffer, size, "moved %u thread%s from %s %s %s ", group->n_threads, plural(group->n_threads),
                    DESCRIBE_CPUS(group->from), group->service ? "to" : "back to", DESCRIBE_CPUS(group->to));
        if (group->service)
                text_append(buffer, size, "%s; the service is %s.", group->trigger.phrase,
                            group->service->choice.reason.text);
        else if (group->stragglers)
                text_append(buffer, size, "after %s left the service.", one ? "it" : "they");
        else
                text_append(buffer, size, "%s.", group->trigger.phrase);
}

static int tell_group(const ThreadGroup *group, const Applier *applier) {
        Routine routine = routine_of(group, applier->plan->time);
        char message[PLACEMENT_MESSAGE_MAX];

        describe_group(group, message, sizeof(message));
        return history_add_routine(applier->history,
                                   &(Placement){
                                           .kind = SUBJECT_SERVICE,
                                           .subject = group->title,
                                           .rule = group->tracked ? group->tracked->rule->name : NULL,
                                           .units = group->units,
                                           .names = group->names,
                                           .action = group->service ? ACTION_MOVE_THREADS : ACTION_RESTORE_THREADS,
                                           .cause = group->trigger.cause,
                                           .from = SET_LIST(group->from),
                                           .to = SET_LIST(group->to),
                                           .count = group->n_threads,
                                           .message = message,
                                   },
                                   group->service ? SET_LIST(unpack(group->service->choice.cpus)) : NULL, &routine,
                                   applier->plan->time);
}

int thread_groups_tell(ThreadGroups *groups, const Applier *applier) {
        int error = 0;

        FOREACH(group, *groups) {
                int r = tell_group(group, applier);

                error = MIN(error, r);
        }
        groups->n = 0;
        return error;
}

int tell_held_back(const Applier *applier, const ServicePlan *service) {
        const TrackedService *tracked = causes_find(&applier->history->causes, service->workload->serial);
        Cause cause = tracked && tracked->fresh ? tracked->trigger.cause : CAUSE_EVENT;
        Routine routine = tracked ? tracked_routine(tracked, cause) : (Routine){};
        char message[PLACEMENT_MESSAGE_MAX];

        return history_add_routine(applier->history,
                                   &(Placement){
                                           ABOUT_WORKLOAD(service->workload),
                                           .action = ACTION_HOLD_BACK,
                                           .cause = cause,
                                           .level = LOG_NOTICE,
                                           .message = FORMAT(message, "%s.", service->reason.text),
                                   },
                                   NULL, &routine, applier->plan->time);
}
