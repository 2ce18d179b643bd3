/* SPDX-License-Identifier: MIT */
/* Ties rules and workloads to systemd's units: by their real names, and also while they are not running. */

#include "workloads/match.h"
#include "workloads/services.h"
#include "workloads/systemd-conf.h"
#include "workloads/unit-files.h"

/* The unit that a pattern names. A glob among the instances stands for their template. */
static bool name_in_pattern(const char *pattern, char ret[static NAME_MAX + 1]) {
        if (!pattern)
                return false;
        if (!is_glob(pattern) || !unit_template(pattern, ret))
                text_format(ret, NAME_MAX + 1, "%s", pattern);
        return unit_name_valid(ret);
}

static int want_named_unit(Workloads *workloads, const Service *service, Unit **ret) {
        char name[NAME_MAX + 1];

        *ret = NULL;
        if (!name_in_pattern(service->rule->match.unit, name))
                return 0;
        *ret = unit_table_want(&workloads->units, name);
        return *ret ? 0 : -ENOMEM;
}

/* Until PID 1 has answered, a rule that names an alias would match nothing, and its threads would be released. */
static int read_named_units(Workloads *workloads) {
        bool asks_pid1 = unit_table_asks_pid1(&workloads->units, workloads->kernel), any_new = false;

        FOREACH(service, workloads->services) {
                Unit *unit;

                if (want_named_unit(workloads, service, &unit) < 0)
                        return -ENOMEM;
                if (unit)
                        any_new |= !TAKE(unit->named, true) || (!unit->answered && unit->due);
        }
        if (asks_pid1)
                return any_new ? unit_table_guess_ids(&workloads->units, workloads->kernel) : 0;
        return unit_table_read(&workloads->units, workloads->kernel, false);
}

/* Returns 1 if it has changed. */
static int resolve_alias(Workloads *workloads, Service *service) {
        const char *pattern = service->rule->match.unit, *real;
        char buffer[NAME_MAX + 1], instances[NAME_MAX + 1];
        Unit *unit;

        if (want_named_unit(workloads, service, &unit) < 0)
                return -ENOMEM;
        real = unit ? unit->settings.id : NULL;
        if (real && unit_is_template(real) && unit_instance(pattern, instances))
                real = unit_instantiate(real, instances, buffer);
        if (streq_ptr(real, service->real_unit))
                return 0;
        return replace_string(&service->real_unit, real) < 0 ? -ENOMEM : 1;
}

int workloads_resolve_aliases(Workloads *workloads) {
        bool changed = false;
        int r = read_named_units(workloads);

        if (r < 0)
                return r;
        FOREACH(service, workloads->services) {
                r = resolve_alias(workloads, service);
                if (r < 0)
                        break;
                changed |= r;
        }
        if (changed)
                services_match_again(workloads);
        return r < 0 ? r : changed;
}

/* Only the last of the rules that match the unit gets a drop-in, with the keys of all. */
static int list_unit(Workloads *workloads, const char *unit) {
        _cleanup_(settings_done) Settings merged = {};
        Workload *workload = NULL;

        FOREACH(service, workloads->services) {
                const Rule *rule = service->rule;
                int r;

                if (rule->watched || rule->lineage || rule->match.cgroup || rule->match.threads ||
                    !unit_matches(service_unit(service), unit))
                        continue;
                settings_merge(&merged, rule);
                if (merged.policy == POLICY_DEFAULT)
                        continue;

                if (workload)
                        workload->installed = false;
                r = services_ensure_unit(workloads, service, unit, &workload);
                if (r < 0)
                        return r;
                if (!workload->has_joiners || !workload->cgroup) {
                        settings_done(&workload->settings);
                        settings_copy(&workload->settings, &merged);
                }
                workload->installed = true;
        }
        return 0;
}

/* An instance needs no file of its own, and one that a rule spares has to be shielded from its template's drop-in. */
static int list_installed(const Workloads *workloads, Strings *ret) {
        bool wanted = false;

        FOREACH(service, workloads->services)
                wanted |= service_unit(service) && service->rule->settings.policy != POLICY_DEFAULT;
        if (!wanted)
                return 0;

        FOREACH(service, workloads->services) {
                const char *unit = service_unit(service);

                if (unit && unit_name_valid(unit) && endswith(unit, ".service") && strings_add(ret, unit) < 0)
                        return -ENOMEM;
        }
        return units_list(workloads->kernel, ret);
}

int workloads_list_units(Workloads *workloads, const Strings *instances) {
        const Strings *const lists[] = { &workloads->installed, instances };
        _cleanup_(strings_done) Strings installed = {};
        int r = list_installed(workloads, &installed);

        if (r < 0)
                return r;
        SWAP(workloads->installed, installed);

        FOREACH(workload, workloads->all)
                (*workload)->installed = (*workload)->target_resolved = false;
        workloads->table.lists_stale = true;
        FOREACH_ARRAY(list, lists)
                FOREACH(unit, **list) {
                        r = list_unit(workloads, *unit);
                        if (r < 0)
                                return r;
                }
        return 0;
}

int workloads_expire_units(Workloads *workloads) {
        unit_table_expire(&workloads->units);
        return workloads->services.n > 0 ? systemd_conf_read_affinity(workloads->kernel, &workloads->manager_cpus) : 0;
}

static int attach_unit(Workloads *workloads, Workload *workload, Unit *named) {
        Unit *unit = isempty(workload->key) ? named : NULL;

        if (workload->unit && unit_name_valid(workload->unit)) {
                unit = unit_table_want(&workloads->units, workload->unit);
                if (!unit)
                        return -ENOMEM;
        }
        /* What starts under the name of a transient or unknown unit is a new unit. */
        if (unit && !workload->unit_facts && workload->processes.n > 0 &&
            (unit->settings.transient || !unit->settings.found)) {
                unit->answered = false;
                unit->due = true;
        }
        workload->unit_facts = unit;
        return 0;
}

int workloads_follow_units(Workloads *workloads, bool with_cgroups) {
        int r, changed;

        FOREACH(service, workloads->services) {
                Unit *named;

                if (want_named_unit(workloads, service, &named) < 0)
                        return -ENOMEM;
                FOREACH(workload, service->workloads)
                        if (attach_unit(workloads, *workload, named) < 0)
                                return -ENOMEM;
        }
        unit_table_forget_unwanted(&workloads->units);

        changed = unit_table_asks_pid1(&workloads->units, workloads->kernel)
                          ? 0
                          : unit_table_read(&workloads->units, workloads->kernel, false);
        if (changed < 0)
                return changed;
        r = changed || with_cgroups ? unit_table_read_cgroups(&workloads->units, workloads->kernel) : 0;
        return r < 0 ? r : changed || r;
}
