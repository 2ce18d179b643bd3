/* SPDX-License-Identifier: MIT */
#include "apply/leftovers.h"
#include "undo/state-file.h"

static bool restores_steering(const Inputs *inputs, const Plan *plan, const SteeringOriginal *original) {
        return plan_restores(plan, original->device
                                           ? reversions_find(&inputs->undo.reversions, SUBJECT_DEVICE, original->device)
                                           : NULL);
}

bool leftovers_any_steering(const Inputs *inputs, const Plan *plan) {
        FOREACH(original, inputs->undo.steering)
                if (restores_steering(inputs, plan, original))
                        return true;
        return false;
}

static void report_steering(const Inputs *inputs, const SteeringOriginal *original, Shortfalls *shortfalls) {
        const Link *link = inventory_link_by_index(&inputs->host.inventory, original->setting.ifindex);

        if (link || original->setting.kind == STEERING_SOCKET_FLOWS)
                shortfalls_add(shortfalls, "%s: %s is not restored", link ? link->name : "sysctl",
                               steering_kind_name(original->setting.kind));
        else
                shortfalls_add(shortfalls, "interface %d of %s is out of sight, so its steering is not restored",
                               original->setting.ifindex, original->device ?: "an unknown device");
}

static void report_doubt(const Thread *thread, Shortfalls *shortfalls) {
        if (thread->provenance && thread->provenance->doubtful)
                shortfalls_add(
                        shortfalls,
                        "thread %d (%s) is on %s, but it cannot be told whether it would be there without numatune",
                        thread->tid, thread->name, DESCRIBE_CPUS(unpack(thread->affinity)));
}

static void report_doubts_of(const Workload *workload, Shortfalls *shortfalls) {
        FOREACH(process, workload->processes)
                FOREACH(thread, (*process)->threads)
                        if (thread_workload(*process, thread) == workload)
                                report_doubt(thread, shortfalls);
}

/* Returns the workload that keeps a reverted one's threads in place, because a later rule has taken over all of them.
 */
static const Workload *find_successor(const Inputs *inputs, const Plan *plan, const Reversion *reversion) {
        const Workload *successor = NULL;

        FOREACH(service, plan->services) {
                if (service->reversion != reversion || service->workload->rule->watched)
                        continue;
                FOREACH(process, service->workload->processes)
                        FOREACH(thread, (*process)->threads) {
                                const Workload *deciding = thread_workload(*process, thread);

                                if (deciding == service->workload)
                                        return NULL;
                                if (deciding && thread->owner == MASK_OURS && deciding->rule != inputs->undo.trial.rule)
                                        successor = deciding;
                        }
        }
        return successor;
}

static void report_named(const Inputs *inputs, const Plan *plan, Shortfalls *shortfalls) {
        FOREACH(service, plan->services)
                if (plan_restores(plan, service->reversion))
                        report_doubts_of(service->workload, shortfalls);

        FOREACH(reversion, inputs->undo.reversions.list) {
                const Workload *successor = reversion->restoring ? find_successor(inputs, plan, reversion) : NULL;

                if (successor)
                        shortfalls_add(shortfalls,
                                       "%s is still placed by a later rule, which 'numatunectl revert %s' undoes",
                                       reversion->name, successor->rule->name);
        }
}

void leftovers_report(Inputs *inputs, const Plan *plan, Shortfalls *shortfalls) {
        size_t n_unknown = state_count_unknown_settings(&inputs->undo);

        FOREACH(original, inputs->undo.steering)
                if (restores_steering(inputs, plan, original))
                        report_steering(inputs, original, shortfalls);

        if (plan->request.by_name) {
                report_named(inputs, plan, shortfalls);
                return;
        }

        FOREACH(process, inputs->workloads.table.processes)
                FOREACH(thread, (*process)->threads)
                        report_doubt(thread, shortfalls);
        descent_clear_doubts(&inputs->workloads.table);

        if (n_unknown > 0)
                shortfalls_add(shortfalls, "%zu setting%s can be restored only by the later numatune that made %s",
                               n_unknown, plural(n_unknown), n_unknown == 1 ? "it" : "them");
}
