/* SPDX-License-Identifier: MIT */
/* What each unit's drop-in says, and which drop-ins have to go. */

#include "plan/drop-ins.h"
#include "plan/bounds.h"
#include "plan/guards.h"
#include "plan/trial.h"

#define HEADER "# Written by numad-tune, which replaces and removes this file.\n"
/* Stopped instances that nothing but their drop-ins tell of. A queue of jobs leaves any number of them behind. */
#define REMEMBERED_INSTANCES_MAX 64
#define FORCED "# The rule has force = unit-settings.\n"

/* A drop-in under an alias would apply to the real unit, whatever the rules say about that. Of a unit that does not
 * exist yet, the slice is unknown. */
static bool can_have_drop_in(const Workload *workload) {
        const Unit *unit = workload->unit_facts;

        return workload->unit && unit && endswith(workload->unit, ".service") && !unit->settings.id &&
               (workload->processes.n > 0 || (unit->settings.found && !unit->settings.transient));
}

bool service_takes_drop_in(const ServicePlan *service) {
        const Workload *workload = service->workload;
        const Rule *rule = workload->rule;
        bool systemd_has_policy = service->policy == POLICY_LOCAL || service->policy == POLICY_PREFERRED ||
                                  service->policy == POLICY_INTERLEAVE ||
                                  (service->policy == POLICY_BIND && !workload->settings.balancing);

        return systemd_has_policy && !service->policy_withheld && service->choice.cpus && !workload->overridden &&
               rule->match.unit && !rule->lineage && !rule->match.threads && can_have_drop_in(workload) &&
               (workload->installed || strchr(workload->unit, '@'));
}

static PackedSet *cpus_for_drop_in(const ServicePlan *service) {
        return service->choice.hard || service->choice.narrows ? service->choice.cpus : NULL;
}

/* systemd fails a start if the kernel refuses the CPUs or the nodes, which it does if the cpuset has none of them. */
static bool lies_outside(const DropIn *drop_in, const Bounds *bounds) {
        return (!packed_empty(drop_in->cpus) && !set_overlaps(unpack(drop_in->cpus), bounds->cpus)) ||
               (!packed_empty(drop_in->nodes) && !set_overlaps(unpack(drop_in->nodes), bounds->nodes));
}

static bool would_stop(const Planner *planner, const Unit *unit, const DropIn *drop_in, bool at_startup) {
        if (packed_empty(drop_in->cpus) && packed_empty(drop_in->nodes))
                return false;

        Bounds bounds = bounds_of_unit(planner, unit, at_startup);

        return unit->settings.cpuset_varies || unit->settings.has_last_word || lies_outside(drop_in, &bounds);
}

static const char *explain_stop(const Unit *unit, bool at_startup) {
        if (unit->settings.cpuset_varies)
                return "its cpuset is known only once it runs";
        if (unit->settings.has_last_word)
                return "a drop-in that sorts after " DROP_IN_NAME " sets the same keys";
        return at_startup ? "StartupAllowedCPUs= or StartupAllowedMemoryNodes= forbids the rule's CPUs or nodes"
                          : "the cpuset of its next start forbids the rule's CPUs or nodes";
}

int guard_next_start(const Planner *planner, ServicePlan *service) {
        const DropIn drop_in = { .cpus = cpus_for_drop_in(service), .nodes = service->policy_nodes };
        const Unit *unit = service->workload->unit_facts;

        for (int at_startup = false; at_startup <= true && service_takes_drop_in(service); at_startup++) {
                if (!would_stop(planner, unit, &drop_in, at_startup))
                        continue;
                service->policy_withheld = true;
                return service_warn(service, "drop-in-withheld",
                                    "its memory policy is withheld, because it could keep %.100s from starting: %s",
                                    unit->settings.name, explain_stop(unit, at_startup));
        }
        return 0;
}

static void write_text(const ServicePlan *service, DropIn *drop_in, size_t size) {
        bool forced = is_forced(service, GUARD_UNIT_SETTINGS);

        drop_in->cpus = cpus_for_drop_in(service);
        drop_in->nodes = service->policy_nodes;
        if (drop_in->own_cpus)
                text_append(drop_in->text, size, "# It overrides the unit's own CPUAffinity=%s\n",
                            SET_LIST(unpack(drop_in->own_cpus)));
        text_append(drop_in->text, size, "%s[Service]\nNUMAPolicy=%s\n", forced ? FORCED : "",
                    memory_policy_name(service->policy));

        /* Masks add up across files, so each is emptied first. */
        if (drop_in->nodes || forced)
                text_append(drop_in->text, size, "NUMAMask=\n");
        if (drop_in->nodes)
                text_append(drop_in->text, size, "NUMAMask=%s\n", SET_LIST(unpack(drop_in->nodes)));
        if (drop_in->cpus || forced)
                text_append(drop_in->text, size, "CPUAffinity=\n");
        if (drop_in->cpus)
                text_append(drop_in->text, size, "CPUAffinity=%s\n", SET_LIST(unpack(drop_in->cpus)));
}

static const DropIn *find_inherited(const DropIns *drop_ins, const char *unit) {
        char template[NAME_MAX + 1];

        return unit_template(unit, template) ? drop_ins_find(drop_ins, template) : NULL;
}

const DropIn *drop_in_in_force(const DropIns *drop_ins, const char *unit) {
        return drop_ins_find(drop_ins, unit) ?: find_inherited(drop_ins, unit);
}

static int add_drop_in(const Planner *planner, const ServicePlan *service) {
        const Workload *workload = service->workload;
        DropIns *planned = &planner->plan->drop_ins;
        const DropIn *inherited = find_inherited(planned, workload->unit);
        const DropIn *present = drop_ins_find(&planner->inputs->undo.drop_ins, workload->unit);
        _cleanup_free_ PackedSet *own_cpus = NULL;
        char text[2 * SET_TEXT_MAX + 8192];
        DropIn drop_in = { workload->unit, FORMAT(text, HEADER) };

        if (!service->reversion &&
            (workload->target.pending || unit_is_pending(workload->unit_facts) || is_on_trial(planner, workload)))
                return present ? drop_ins_put(planned, present) : 0;

        /* An instance that must not have its template's drop-in gets an empty one of the same name. */
        if (service_takes_drop_in(service)) {
                const UnitSettings *unit = &workload->unit_facts->settings;

                if ((unit->own & OWN_CPU_AFFINITY) && packed_store(&own_cpus, unpack(unit->affinity)) < 0)
                        return -ENOMEM;
                drop_in.own_cpus = own_cpus;
                write_text(service, &drop_in, sizeof(text));
        } else if (!inherited || workload->overridden || workload->rule->match.threads || !can_have_drop_in(workload))
                return 0;
        return inherited && streq(inherited->text, text) ? 0 : drop_ins_put(planned, &drop_in);
}

static bool does_harm(const Planner *planner, const Unit *unit, const DropIn *drop_in) {
        /* All that is known so far is what the machine has. */
        if (unit_is_pending(unit))
                return lies_outside(drop_in, &(Bounds){ planner->topology->online, planner->topology->memory_nodes });
        if ((unit->settings.own & ~OWN_CPUSET) && !streq(drop_in->text, HEADER) && !strstr(drop_in->text, FORCED))
                return true;
        return would_stop(planner, unit, drop_in, false) || would_stop(planner, unit, drop_in, true);
}

const DropIn *drop_ins_find_harmful(const Planner *planner, const DropIns *drop_ins, size_t *position) {
        const UnitTable *table = &planner->inputs->workloads.units;

        for (; drop_ins->n > 0 && *position < table->units.n; ++*position) {
                const Unit *unit = table->units.items[*position];
                /* A transient instance has started by the time that we hear of it, and is no reason to touch others. */
                const DropIn *drop_in = unit->settings.transient || unit->settings.id
                                                ? drop_ins_find(drop_ins, unit->settings.name)
                                                : drop_in_in_force(drop_ins, unit->settings.name);

                if (drop_in && does_harm(planner, unit, drop_in))
                        return drop_in;
        }
        return NULL;
}

/* An instance that loses its own drop-in has its template's, so it is looked at again. */
static void drop_harmful(const Planner *planner, DropIns *drop_ins) {
        const DropIn *harmful;

        for (size_t position = 0; (harmful = drop_ins_find_harmful(planner, drop_ins, &position));)
                drop_ins_remove(drop_ins, harmful);
}

static bool is_only_remembered(const Planner *planner, const Workload *workload) {
        return workload->processes.n == 0 && !strings_search(&planner->inputs->workloads.installed, workload->unit);
}

int plan_drop_ins(const Planner *planner) {
        unsigned n_remembered = 0;

        if (planner->plan->request.transient)
                return 0;

        for (int templates = true; templates >= false; templates--)
                FOREACH(service, planner->plan->services) {
                        const Workload *workload = service->workload;
                        int r;

                        if (!workload->unit || workload->variant || workload->rule->watched ||
                            unit_is_template(workload->unit) != templates || !unit_name_valid(workload->unit))
                                continue;
                        /* A reverted instance has to be kept from its template's drop-in, whether or not it runs. */
                        if (is_only_remembered(planner, workload) && !service->reversion &&
                            (!drop_ins_find(&planner->inputs->undo.drop_ins, workload->unit) ||
                             ++n_remembered > REMEMBERED_INSTANCES_MAX))
                                continue;
                        r = add_drop_in(planner, service);
                        if (r < 0)
                                return r;
                }
        drop_harmful(planner, &planner->plan->drop_ins);
        return planner->plan->writes & WRITES_DROP_INS ? drop_ins_pace(planner) : 0;
}

int plan_named_drop_ins(const Planner *planner) {
        DropIns *planned = &planner->plan->drop_ins;
        int r = drop_ins_put_all(planned, &planner->inputs->undo.drop_ins);

        for (int templates = true; templates >= false; templates--)
                FOREACH(service, planner->plan->services) {
                        const Workload *workload = service->workload;
                        const DropIn *present;

                        if (r < 0)
                                return r;
                        if (!plan_restores(planner->plan, service->reversion) || !can_have_drop_in(workload) ||
                            workload->overridden || workload->rule->watched || workload->rule->match.threads ||
                            unit_is_template(workload->unit) != templates)
                                continue;
                        present = drop_ins_find(planned, workload->unit);
                        if (present)
                                drop_ins_remove(planned, present);
                        r = add_drop_in(planner, service);
                }
        return r;
}

int plan_drop_in_removals(const Planner *planner) {
        _cleanup_(drop_ins_done) DropIns untouched = {};
        const DropIns *present = &planner->inputs->undo.drop_ins;
        Plan *plan = planner->plan;
        DropIns *next = plan->writes & WRITES_DROP_INS ? &plan->drop_ins : &untouched;

        if (next == &untouched && drop_ins_put_all(next, present) < 0)
                return -ENOMEM;
        drop_harmful(planner, next);
        FOREACH(drop_in, *present)
                if (!drop_ins_find(next, drop_in->unit) && strings_add(&plan->drop_in_removals, drop_in->unit) < 0)
                        return -ENOMEM;
        return 0;
}
