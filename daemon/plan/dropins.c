/* SPDX-License-Identifier: MIT */
#include "plan/dropins.h"
#include "workloads/units.h"

#define HEADER "# Written by numad-tune, which replaces and removes this file.\n"

bool service_takes_drop_in(const ServicePlan *service) {
        const Instance *instance = service->instance;
        const Rule *rule = instance->rule;
        bool systemd_has_policy = service->policy == POLICY_LOCAL || service->policy == POLICY_PREFERRED ||
                                  service->policy == POLICY_INTERLEAVE ||
                                  (service->policy == POLICY_BIND && !instance->settings.balancing);

        return systemd_has_policy && !service->policy_withheld && service->choice.cpus && !instance->overridden &&
               rule->match.unit && !rule->lineage && !rule->match.threads && instance->unit &&
               endswith(instance->unit, ".service") && unit_name_valid(instance->unit) &&
               (instance->listed || strchr(instance->unit, '@'));
}

static int add_drop_in(Plan *plan, const ServicePlan *service, const Set *unpinned) {
        const char *unit = service->instance->unit;
        char text[SET_TEXT_MAX + 8192] = HEADER, template[NAME_MAX + 1];
        const DropIn *inherited = unit_template(unit, template) ? drop_ins_find(&plan->drop_ins, template) : NULL;
        Set cpus = {}, nodes = {};

        /* An instance that must not have its template's drop-in gets an empty one of the same name. */
        if (!service_takes_drop_in(service) &&
            (!inherited || service->instance->overridden || service->instance->rule->match.threads))
                return 0;

        if (service_takes_drop_in(service)) {
                nodes = unpack(service->policy_nodes);
                /* Masks add up across files, so each is emptied first. */
                APPEND(text, "[Service]\nNUMAPolicy=%s\n", memory_policy_name(service->policy));
                if (!set_empty(nodes))
                        APPEND(text, "NUMAMask=\nNUMAMask=%s\n", SET_LIST(nodes));
                if (service->choice.hard || !set_within(*unpinned, unpack(service->choice.cpus))) {
                        cpus = unpack(service->choice.cpus);
                        APPEND(text, "CPUAffinity=\nCPUAffinity=%s\n", SET_LIST(cpus));
                }
        }
        return inherited && streq(inherited->text, text) ? 0 : drop_ins_put(&plan->drop_ins, unit, text, cpus, nodes);
}

int plan_drop_ins(Plan *plan, const Set *unpinned) {
        int r = 0;

        for (int templates = true; templates >= false; templates--)
                FOREACH(service, plan->services)
                        if (service->instance->unit && unit_name_valid(service->instance->unit) &&
                            unit_is_template(service->instance->unit) == templates)
                                r = r ?: add_drop_in(plan, service, unpinned);
        return r;
}
