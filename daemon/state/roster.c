/* SPDX-License-Identifier: MIT */
#include "state/roster.h"
#include "workloads/units.h"

#define ANCESTRY_MAX 256

void roster_clear(Roster *roster, State *state) {
        FOREACH(member, state->members.all)
                vector_done(&(*member)->instances);
        FOREACH(service, roster->services) {
                FOREACH(instance, service->instances)
                        instance_free(*instance);
                vector_done(&service->instances);
        }
        vector_done(&roster->services);
}

static int add_service(Roster *roster, const Rule *rule) {
        return vector_append(&roster->services, ((Service){ .rule = rule }));
}

int roster_set_rules(Roster *roster, State *state, const RuleSet *rules) {
        int r = 0;

        roster_clear(roster, state);
        FOREACH(rule, rules->services)
                r = r ?: add_service(roster, *rule);
        FOREACH(registration, state->registrations)
                r = r ?: add_service(roster, registration->rule);
        return r;
}

static bool unit_matches(const char *pattern, const char *unit) {
        char template[NAME_MAX + 1];

        return glob_matches(pattern, unit) ||
               (unit_is_template(pattern) && unit_template(unit, template) && streq(pattern, template));
}

bool roster_wants_unit(const Roster *roster, const char *unit) {
        FOREACH(service, roster->services)
                if (service->rule->match.unit && unit_matches(service->rule->match.unit, unit))
                        return true;
        return false;
}

bool service_is_running(const Service *service) {
        FOREACH(instance, service->instances)
                if ((*instance)->members.n > 0)
                        return true;
        return false;
}

/* A process's cgroup, taken apart once for all rules. */
typedef struct Place {
        const char *cgroup;
        size_t n_units;
        struct {
                char name[NAME_MAX + 1];
                size_t length; /* of its cgroup's path */
        } units[8];
} Place;

static void place_init(Place *place, const char *cgroup) {
        size_t length = 0;

        place->cgroup = cgroup;
        for (place->n_units = 0; place->n_units < ELEMENTSOF(place->units) &&
                                 cgroup_next_unit(cgroup, &length, place->units[place->n_units].name);)
                place->units[place->n_units++].length = length;
}

/* The length of the outermost cgroup that the glob names, by its path or by its last part; else 0. */
static size_t match_cgroup(const char *pattern, const char *cgroup) {
        char path[PATH_MAX], trimmed[PATH_MAX];

        pattern = startswith(pattern, "/sys/fs/cgroup/") ?: pattern;
        FORMAT(trimmed, "%s", pattern + strspn(pattern, "/"));
        if (endswith(trimmed, "/"))
                trimmed[strlen(trimmed) - 1] = '\0';
        if (!trimmed[0])
                return 1;

        for (size_t length = 0; cgroup[length] && cgroup[length + 1];) {
                length += 1 + strcspn(cgroup + length + 1, "/");
                FORMAT(path, "%.*s", (int) length, cgroup);
                if (glob_matches(trimmed, strchr(pattern, '/') ? path + 1 : last_component(path)))
                        return length;
        }
        return 0;
}

/* If the rule matches, the length of its instance's cgroup; else 0. */
static size_t match_rule(const Rule *rule, const Member *member, const Place *place) {
        size_t length = strlen(place->cgroup);

        if (rule->lineage && !strings_contain(&member->lineages, rule->lineage))
                return 0;
        if (rule->match.cgroup && (length = match_cgroup(rule->match.cgroup, place->cgroup)) == 0)
                return 0;
        if (!rule->match.unit)
                return length;
        for (size_t i = place->n_units; i-- > 0;)
                if (unit_matches(rule->match.unit, place->units[i].name))
                        return place->units[i].length;
        return 0;
}

static int compare_instance(const void *key, const void *instance) {
        return strcmp(key, (*(Instance *const *) instance)->key);
}

static Instance *ensure_instance(Service *service, const char *key, const char *unit) {
        _cleanup_(instance_freep) Instance *instance = NULL;
        Instance **slot = vector_find(&service->instances, key, compare_instance);

        if (slot)
                return *slot;
        instance = instance_new(service->rule, key);
        if (!instance || replace_string(&instance->unit, unit) < 0)
                return NULL;
        settings_merge(&instance->settings, service->rule);
        slot = vector_insert(&service->instances, vector_bound(&service->instances, key, compare_instance));
        return slot ? (*slot = TAKE_PTR(instance)) : NULL;
}

/* Whether an earlier rule's keys carry over to a later one that matches the same process. */
static bool lends_keys(const Rule *earlier, const Rule *later) {
        return !earlier->match.threads || streq_ptr(earlier->match.threads, later->match.threads);
}

static int join_instance(Service *service, Member *member, const Place *place, size_t length) {
        const Rule *rule = service->rule;
        const char *unit = NULL;
        char cgroup[PATH_MAX];
        Instance *instance;

        FORMAT(cgroup, "%.*s", (int) length, place->cgroup);
        for (size_t i = 0; i < place->n_units && place->units[i].length <= length; i++)
                unit = place->units[i].name;
        instance = ensure_instance(service, rule->match.unit && unit ? unit : cgroup, unit);
        if (!instance)
                return -ENOMEM;

        if (!streq_ptr(instance->cgroup, cgroup)) {
                if (replace_string(&instance->cgroup, cgroup) < 0)
                        return -ENOMEM;
                instance->whole = !rule->lineage;
                instance->resolved = false;
                settings_done(&instance->settings);
                FOREACH(earlier, member->instances)
                        if (lends_keys((*earlier)->rule, rule))
                                settings_merge(&instance->settings, (*earlier)->rule);
                settings_merge(&instance->settings, rule);
        }
        return vector_append(&member->instances, instance);
}

static int inherit(const Roster *roster, const Members *members, Member *member, const Member *parent) {
        if (parent && streq_ptr(parent->cgroup, member->cgroup))
                FOREACH(lineage, parent->lineages)
                        if (strings_add_unique(&member->lineages, *lineage) < 0)
                                return -ENOMEM;
        if (!member->claim)
                member->claim = members_find_claim(members, member->cgroup) ?: parent ? parent->claim : NULL;

        FOREACH(service, roster->services) {
                const Rule *rule = service->rule;
                bool founder = rule->match.pid > 0 ? rule->match.pid == member->stat.id &&
                                                             rule->match.pid_start == member->stat.start
                                                   : rule->lineage && comm_matches(rule->lineage, member->stat.name);

                if (founder && strings_add_unique(&member->lineages, rule->lineage) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int match_member(Roster *roster, const State *state, const Kernel *kernel, Member *member, int depth) {
        Member *parent = members_find(&state->members, member->stat.parent);
        Place place;
        int r;

        if (!member->fresh)
                return 0;
        member->fresh = false;
        if (parent && (!parent->seen || parent->stat.start > member->stat.start))
                parent = NULL;
        r = parent && depth < ANCESTRY_MAX ? match_member(roster, state, kernel, parent, depth + 1) : 0;
        if (r >= 0)
                r = inherit(roster, &state->members, member, parent);

        member->instances.n = 0;
        place_init(&place, member->cgroup);
        FOREACH(service, roster->services) {
                size_t length = r >= 0 ? match_rule(service->rule, member, &place) : 0;

                if (length > 0)
                        r = join_instance(service, member, &place, length);
        }
        return r >= 0 && (member->instances.n > 0 || member->claim) ? member_read_tasks(member, kernel, 0) : r;
}

static int read_process(State *state, const Kernel *kernel, pid_t pid) {
        Member *member = members_find(&state->members, pid);
        char cgroup[PATH_MAX];
        ProcessStat stat;
        int r;

        if (member)
                member->seen = member->fresh = false;
        r = pid <= 1 ? FACT_ABSENT : process_read(kernel, pid, &stat);
        if (r == FACT_FOUND)
                r = stat.kernel ? FACT_ABSENT : process_read_cgroup(kernel, pid, cgroup);
        if (r != FACT_FOUND)
                return r;

        member = members_ensure(&state->members, &stat);
        if (!member)
                return -ENOMEM;
        if (!streq_ptr(member->cgroup, cgroup)) {
                strings_done(&member->lineages);
                if (replace_string(&member->cgroup, cgroup) < 0)
                        return -ENOMEM;
        }
        member->seen = member->fresh = true;
        return 0;
}

static int read_sightings(State *state, const Kernel *kernel, const Sightings *sightings) {
        int r = 0;

        FOREACH(sighting, *sightings) {
                Member *member = members_find(&state->members, sighting->pid);

                if (member && member->fresh)
                        continue;
                r = r
                            ?: (member && sighting->tid > 0 ? member_read_tasks(member, kernel, sighting->tid)
                                                            : read_process(state, kernel, sighting->pid));
        }
        return r;
}

static int read_all_processes(State *state, const Kernel *kernel) {
        _cleanup_(pids_done) Pids pids = {};
        int r = processes_list(kernel, &pids);

        if (r < 0)
                return r;
        FOREACH(member, state->members.all)
                (*member)->seen = vector_find(&pids, &(*member)->stat.id, pid_compare);
        r = 0;
        FOREACH(pid, pids)
                r = r ?: read_process(state, kernel, *pid);
        return r;
}

/* What a thread of this process would have been started with, by our doing. */
static const PackedSet *drop_in_cpus(const State *state, const Member *member) {
        FOREACH(instance, member->instances) {
                const char *unit = (*instance)->unit;
                char template[NAME_MAX + 1];
                const DropIn *drop_in = unit ? drop_ins_find(&state->drop_ins, unit) : NULL;

                if (!drop_in && unit && unit_template(unit, template))
                        drop_in = drop_ins_find(&state->drop_ins, template);
                if (drop_in)
                        return drop_in->cpus;
        }
        return NULL;
}

static int settle_members(const Roster *roster, State *state, const Host *host) {
        Members *members = &state->members;
        Set online = host->topology.online;
        size_t kept = 0;
        int r;

        /* The masks were read just now, and the news of a CPU's going may still be on its way. */
        r = kernel_read_list(host->kernel, &online, "sys/devices/system/cpu/online");
        r = MIN(r, 0);

        FOREACH(slot, members->all) {
                Member *member = *slot;

                r = r ?: member_classify_tasks(member, &online, &roster->unpinned, drop_in_cpus(state, member));
                if (r < 0 ||
                    (member->seen && member->tasks.n > 0 && (member->instances.n > 0 || member_carries_ours(member))))
                        members->all.items[kept++] = member;
                else
                        member_free(member);
        }
        members->all.n = kept;
        state->changed |= members_drop_unused_claims(members);
        return r;
}

static int gather_members(Roster *roster, const Members *members) {
        FOREACH(member, members->all)
                for (size_t i = 0; i < (*member)->instances.n; i++) {
                        Instance *instance = (*member)->instances.items[i];

                        if (vector_append(&instance->members, *member) < 0)
                                return -ENOMEM;
                        for (size_t later = i + 1; later < (*member)->instances.n; later++) {
                                const Rule *rule = (*member)->instances.items[later]->rule;

                                instance->overridden |= !rule->match.threads ||
                                                        streq_ptr(rule->match.threads, instance->rule->match.threads);
                        }
                }
        return 0;
}

static int settle_instances(Service *service) {
        bool alone = service->instances.n == 1;

        for (size_t i = service->instances.n; i-- > 0;) {
                Instance *instance = service->instances.items[i];

                if (instance->members.n > 0 || (alone && isempty(instance->key)))
                        continue;
                if (!instance->listed) {
                        instance_free(instance);
                        vector_remove(&service->instances, i);
                } else if (instance->cgroup) {
                        free(TAKE_PTR(instance->cgroup));
                        memory_usage_done(&instance->survey);
                        instance->surveyed_at = instance->measured_at = 0;
                        instance->cpu_use = instance->pressure = -1;
                }
        }
        return service->instances.n > 0 || ensure_instance(service, "", NULL) ? 0 : -ENOMEM;
}

static int read_unpinned(const Host *host, Set *ret) {
        Set cpus = set_minus(host->topology.online, set_or(host->isolation.unscheduled, host->isolation.partitions)),
            first;
        int r = thread_get_affinity(host->kernel, 1, 1, &first);

        if (r < 0)
                return r;
        /* CPUAffinity= in system.conf narrows what every service starts with. */
        if (r == FACT_FOUND && set_overlaps(cpus, first))
                cpus = set_and(cpus, first);
        *ret = set_empty(cpus) ? host->topology.online : cpus;
        return 0;
}

int roster_update(Roster *roster, State *state, const Host *host, const Sightings *sightings) {
        int r;

        if (roster->services.n == 0 && state->members.all.n == 0)
                return 0;

        FOREACH(service, roster->services)
                FOREACH(instance, service->instances) {
                        (*instance)->members.n = 0;
                        (*instance)->overridden = false;
                }
        r = read_unpinned(host, &roster->unpinned);
        if (r < 0)
                return r;

        r = sightings ? read_sightings(state, host->kernel, sightings) : read_all_processes(state, host->kernel);
        FOREACH(member, state->members.all)
                r = r ?: match_member(roster, state, host->kernel, *member, 0);
        r = r ?: settle_members(roster, state, host) ?: gather_members(roster, &state->members);
        FOREACH(service, roster->services)
                r = r ?: settle_instances(service);
        return r;
}

static bool sets_policy_for_unit(const Rule *rule) {
        return rule->match.unit && rule->settings.policy != POLICY_DEFAULT;
}

static int list_unit(Roster *roster, const char *unit) {
        _cleanup_(settings_done) Settings merged = {};
        Instance *previous = NULL;

        FOREACH(service, roster->services) {
                const Rule *rule = service->rule;
                Instance *instance;

                if (!rule->match.unit || rule->lineage || rule->match.cgroup || rule->match.threads ||
                    !unit_matches(rule->match.unit, unit))
                        continue;
                settings_merge(&merged, rule);
                if (merged.policy == POLICY_DEFAULT)
                        continue;
                instance = ensure_instance(service, unit, unit);
                if (!instance)
                        return -ENOMEM;
                if (!instance->cgroup)
                        settings_copy(&instance->settings, &merged);
                if (previous)
                        previous->listed = false;
                instance->listed = true;
                previous = instance;
        }
        return 0;
}

int roster_list_units(Roster *roster, const Kernel *kernel, const DropIns *existing) {
        _cleanup_(strings_done) Strings units = {};
        bool listed = false;
        int r = 0;

        FOREACH(service, roster->services) {
                const char *pattern = service->rule->match.unit;

                FOREACH(instance, service->instances)
                        (*instance)->listed = (*instance)->resolved = false;
                if (!sets_policy_for_unit(service->rule))
                        continue;
                r = listed ? 0 : units_list(kernel, &units);
                if (r < 0)
                        return r;
                listed = true;

                /* A unit may be made later, by a package or by systemd-run; so may a template. */
                _cleanup_free_ char *name = text_replace(pattern, "@*.", "@.");
                if (!name ||
                    (unit_name_valid(name) && endswith(name, ".service") && strings_add_unique(&units, name) < 0))
                        return -ENOMEM;
        }
        /* An instance that was started by hand must find its drop-in again when it restarts. */
        FOREACH(drop_in, *existing)
                if (listed && strchr(drop_in->unit, '@'))
                        r = r ?: strings_add_unique(&units, drop_in->unit);
        FOREACH(unit, units)
                r = r ?: list_unit(roster, *unit);
        return r;
}

int roster_resolve(Roster *roster, Host *host, const DeviceMatches *matches, bool all, usec_t time) {
        FOREACH(service, roster->services)
                FOREACH(instance, service->instances) {
                        int r = all || !(*instance)->resolved || (*instance)->target.pending
                                        ? instance_resolve(*instance, host, matches)
                                        : 0;

                        if (r < 0)
                                return r;
                        instance_measure(*instance, host->kernel, time);
                }
        return 0;
}
