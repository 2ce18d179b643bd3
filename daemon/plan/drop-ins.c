/* SPDX-License-Identifier: MIT */
#include "plan/guards.h"
#include "workloads/units.h"

#define HEADER "# Written by numad-tune, which replaces and removes this file.\n"

bool service_takes_drop_in(const ServicePlan *service) {
        const Workload *workload = service->workload;
        const Rule *rule = workload->rule;
        bool systemd_has_policy = service->policy == POLICY_LOCAL || service->policy == POLICY_PREFERRED ||
                                  service->policy == POLICY_INTERLEAVE ||
                                  (service->policy == POLICY_BIND && !workload->settings.balancing);

        return systemd_has_policy && !service->policy_withheld && service->choice.cpus && !workload->overridden &&
               rule->match.unit && !rule->lineage && !rule->match.threads && workload->unit &&
               endswith(workload->unit, ".service") && unit_name_valid(workload->unit) &&
               (workload->installed || strchr(workload->unit, '@'));
}

static void write_text(const Planner *planner, const ServicePlan *service, DropIn *drop_in, size_t size) {
        Set cpus = unpack(service->choice.cpus);

        /* Masks add up across files, so each is emptied first. */
        text_append(drop_in->text, size, "[Service]\nNUMAPolicy=%s\n", memory_policy_name(service->policy));
        if (service->policy_nodes) {
                drop_in->nodes = service->policy_nodes;
                text_append(drop_in->text, size, "NUMAMask=\nNUMAMask=%s\n", SET_LIST(unpack(service->policy_nodes)));
        }
        if (service->choice.hard || !set_within(planner->inputs->workloads.table.cpus.unpinned, cpus)) {
                drop_in->cpus = service->choice.cpus;
                text_append(drop_in->text, size, "CPUAffinity=\nCPUAffinity=%s\n", SET_LIST(cpus));
        }
}

static int add_drop_in(const Planner *planner, const ServicePlan *service) {
        const Workload *workload = service->workload;
        char text[SET_TEXT_MAX + 8192], template[NAME_MAX + 1];
        DropIns *planned = &planner->plan->drop_ins;
        const DropIn *inherited = unit_template(workload->unit, template) ? drop_ins_find(planned, template) : NULL;
        const DropIn *present = drop_ins_find(&planner->inputs->undo.drop_ins, workload->unit);
        DropIn drop_in = { workload->unit, FORMAT(text, HEADER) };

        if (workload->target.pending)
                return present ? drop_ins_put(planned, present) : 0;

        /* An instance that must not have its template's drop-in gets an empty one of the same name. */
        if (service_takes_drop_in(service))
                write_text(planner, service, &drop_in, sizeof(text));
        else if (!inherited || workload->overridden || workload->rule->match.threads)
                return 0;
        return inherited && streq(inherited->text, text) ? 0 : drop_ins_put(planned, &drop_in);
}

int plan_drop_ins(const Planner *planner) {
        if (planner->plan->request.transient)
                return 0;

        for (int templates = true; templates >= false; templates--)
                FOREACH(service, planner->plan->services) {
                        const Workload *workload = service->workload;
                        int r;

                        if (!workload->unit || workload->variant || unit_is_template(workload->unit) != templates ||
                            !unit_name_valid(workload->unit))
                                continue;
                        r = add_drop_in(planner, service);
                        if (r < 0)
                                return r;
                }
        return 0;
}

static bool would_stop_unit(const Topology *topology, const DropIn *drop_in) {
        Set cpus = unpack(drop_in->cpus), nodes = unpack(drop_in->nodes);

        return (!set_empty(cpus) && !set_overlaps(cpus, topology->online)) ||
               (!set_empty(nodes) && !set_overlaps(nodes, topology->memory_nodes));
}

int plan_drop_in_removals(const Planner *planner) {
        Plan *plan = planner->plan;

        FOREACH(present, planner->inputs->undo.drop_ins) {
                const DropIn *next =
                        plan->writes & WRITES_DROP_INS ? drop_ins_find(&plan->drop_ins, present->unit) : present;

                if (next && !would_stop_unit(planner->topology, next))
                        continue;
                if (strings_add(&plan->drop_in_removals, present->unit) < 0)
                        return -ENOMEM;
                if (next && next != present)
                        drop_ins_remove(&plan->drop_ins, next);
        }
        return 0;
}
