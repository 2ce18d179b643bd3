/* SPDX-License-Identifier: MIT */
#include "plan-changes.h"
#include "workloads/cgroup.h"

static void service_changes_done(ServiceChanges *changes) {
        FOREACH(change, *changes) {
                free(change->name);
                free(change->from);
                free(change->to);
        }
        vector_done(changes);
}

void plan_changes_done(PlanChanges *changes) {
        service_changes_done(&changes->moves);
        service_changes_done(&changes->releases);
        strings_done(&changes->drop_in_removals);
}

static int compare_changes(const void *a, const void *b) {
        const ServiceChange *x = a, *y = b;

        return strcmp(x->name, y->name) ?: strcmp(x->reason, y->reason);
}

static int add_thread(ServiceChanges *changes, const char *name, const char *reason, const Inputs *inputs,
                      const ThreadMove *move) {
        ServiceChange key = { (char *) name, reason }, *change = vector_find(changes, &key, compare_changes);
        /* An original is often wider than the machine or the cpuset, and the kernel cuts it. */
        Set to =
                set_and(unpack(move->cpus), thread_allowed_cpus(&inputs->workloads.table, move->process, move->thread));

        if (!change) {
                change = vector_insert(changes, vector_bound(changes, &key, compare_changes));
                if (!change || replace_string(&change->name, name) < 0)
                        return -ENOMEM;
                change->reason = reason;
        }
        change->n_threads++;
        if (packed_store(&change->from, set_or(unpack(change->from), unpack(move->thread->affinity))) < 0)
                return -ENOMEM;
        return packed_store(&change->to, set_or(unpack(change->to), to));
}

/* A rule may still match the thread, and say to leave it alone. Without one, its unit has to name it. */
static int add_release(ServiceChanges *releases, const Inputs *inputs, const Plan *plan, const ThreadMove *move) {
        const Workload *workload = thread_workload(move->process, move->thread);
        const char *cgroup = move->process->cgroup ? move->process->cgroup->path : "/";
        char unit[NAME_MAX + 1], name[NAME_MAX + 64];

        if (workload)
                FOREACH(service, plan->services)
                        if (service->workload == workload)
                                return add_thread(releases, WORKLOAD_TITLE(workload), service->reason.text, inputs,
                                                  move);

        FOREACH(watched, move->process->workloads)
                if (workload_has_thread(*watched, move->process, move->thread))
                        return add_thread(releases, WORKLOAD_TITLE(*watched), "its rule is only watched", inputs, move);

        if (cgroup_innermost_unit(cgroup, unit) && endswith(unit, ".service"))
                FORMAT(name, "%s", unit);
        else
                FORMAT(name, "%s (%.255s)", move->process->name, unit[0] ? unit : cgroup);
        return add_thread(releases, name, "no rule matches it any more", inputs, move);
}

int plan_changes_collect(const Inputs *inputs, const Plan *plan, PlanChanges *changes) {
        FOREACH(move, plan->thread_moves) {
                const ServicePlan *service = move->service;
                int r = service ? add_thread(&changes->moves, WORKLOAD_TITLE(service->workload),
                                             service->choice.reason.text, inputs, move)
                                : add_release(&changes->releases, inputs, plan, move);

                if (r < 0)
                        return r;
        }
        FOREACH(drop_in, inputs->undo.drop_ins)
                if (!drop_ins_find(&plan->drop_ins, drop_in->unit) &&
                    strings_add(&changes->drop_in_removals, drop_in->unit) < 0)
                        return -ENOMEM;
        changes->n_steering_restores = plan->steering_restores.n;
        return 0;
}
