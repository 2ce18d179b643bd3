/* SPDX-License-Identifier: MIT */
#include "report/parts.h"

#define PIDS_LISTED_MAX 4096
#define REMOTE_MEMORY_NOTICED (16 * MIB)

static void report_memory(const Reporter *reporter, Doc parent, const ServicePlan *service, const char *title) {
        _cleanup_(memory_usage_done) MemoryUsage totals = {};
        const World *world = reporter->world;
        const Instance *instance = service->instance;
        const Migration *migration = &instance->migration;
        const MemoryUsage *survey = &instance->survey;
        Set home = service->policy > POLICY_LOCAL
                           ? unpack(service->policy_nodes)
                           : topology_nodes_of_cpus(&world->host.topology, unpack(service->choice.cpus));
        Doc doc = doc_object(parent, "memory"), list;
        uint64_t all = 0, remote = 0;

        doc_string(doc, "policy", memory_policy_name(service->policy));
        doc_set(doc, "nodes", unpack(service->policy_nodes));

        if (instance->whole && instance->cgroup &&
            memory_usage_add_cgroup(&totals, world->host.kernel, instance->cgroup) == FACT_FOUND)
                survey = &totals;
        list = doc_array(doc, "by_node");
        FOREACH(usage, survey->nodes) {
                uint64_t bytes = usage->movable + usage->stuck;
                Doc entry = doc_object(list, NULL);

                doc_int(entry, "node", usage->node);
                doc_int(entry, "bytes", (int64_t) bytes);
                all += bytes;
                remote += set_has(&home, usage->node) ? 0 : bytes;
        }
        doc_real(doc, "local_share", all > 0 && service->choice.cpus ? 1 - (double) remote / (double) all : -1);
        doc_bool(doc, "moving", migration->moving);
        doc_int(doc, "moved_bytes", (int64_t) migration->moved);
        doc_int(doc, "to_move_bytes", (int64_t) migration->total);

        if (migration->error < 0)
                add_finding(reporter->findings, SEVERITY_WARNING, "page-move-failed", title, "It is tried again later.",
                            "%s: its pages could not all be moved: %s", title, strerror(-migration->error));
        if (service->choice.cpus && remote >= REMOTE_MEMORY_NOTICED && remote > all / 10 && !migration->moving)
                add_finding(reporter->findings, SEVERITY_WARNING, "remote-memory", title,
                            "Private pages follow after 10 s; shared and huge ones only with a restart.",
                            "%s: %s of its %s is on other nodes", title, FORMAT_BYTES(remote), FORMAT_BYTES(all));
}

static void find_service_troubles(const Reporter *reporter, const ServicePlan *service, const char *title,
                                  bool rule_is_idle) {
        const Instance *instance = service->instance;
        const Reason *reason = &service->reason;
        bool optional = instance->settings.optional;
        Doc findings = reporter->findings;

        if (service->state == SERVICE_IGNORED || service->state == SERVICE_OVERRIDDEN)
                return;
        FOREACH(warning, service->warnings)
                add_finding(findings, SEVERITY_WARNING, warning->code, title,
                            "numatune.conf(5) describes this under GUARDS.", "%s: %s", title, warning->text);

        if (service->n_threads == 0 && service->state != SERVICE_UNRESOLVED) {
                if (rule_is_idle && !optional)
                        add_finding(findings, SEVERITY_FAULT, "no-match", title,
                                    "Start the service, correct the rule, or add 'optional = yes'.",
                                    "%s: the rule for %s matches nothing that is running",
                                    ORIGIN(&instance->rule->origin), instance->rule->name);
        } else if (service->state == SERVICE_UNRESOLVED) {
                bool absent = !streq(reason->code, "no-node");

                if (!absent || !optional)
                        add_finding(findings, absent ? SEVERITY_FAULT : SEVERITY_WARNING,
                                    absent ? "no-match" : reason->code, title,
                                    absent ? "Correct the rule, or add 'optional = yes'."
                                           : "Give the device's node in a [device] rule.",
                                    "%s: %s is left alone: %s", ORIGIN(&instance->rule->origin), title, reason->text);
        } else if (service->n_off_target > 0 && service->state != SERVICE_MEASURING)
                add_finding(findings, SEVERITY_FAULT, "remote-thread", title,
                            service->state == SERVICE_PENDING ? advice_to_act(reporter)
                                                              : "Remove the cause, or override it with 'force'.",
                            "%s: %u of its %u threads can run outside its CPUs%s%s", title, service->n_off_target,
                            service->n_threads, service->state == SERVICE_PENDING ? "" : ": ",
                            service->state == SERVICE_PENDING ? "" : reason->text);
        else if (service->state == SERVICE_RESTART_NEEDED || service->state == SERVICE_REFUSED ||
                 service->state == SERVICE_NO_ROOM)
                add_finding(findings, SEVERITY_WARNING, reason->code, title,
                            "'numatunectl explain' shows the rule and what was ruled out.", "%s: %s", title,
                            reason->text);
}

static void report_service(const Reporter *reporter, Doc doc, const ServicePlan *service, const char *title) {
        const Instance *instance = service->instance;
        Doc list;

        doc_stringf(doc, "id", "%s%s%s%s", instance->rule->registered ? "+" : "", instance->rule->name,
                    instance->key[0] ? ":" : "", instance->key);
        doc_string(doc, "name", instance->rule->name);
        doc_string(doc, "title", title);
        doc_string(doc, "instance", instance->key);
        doc_string(doc, "unit", instance->unit ?: instance->rule->match.unit);
        doc_string(doc, "cgroup", instance->cgroup);
        doc_bool(doc, "registered", instance->rule->registered);
        report_choice(reporter, doc, &service->choice, &instance->settings, false);
        doc_set(doc, "nodes", topology_nodes_of_cpus(&reporter->world->host.topology, unpack(service->choice.cpus)));
        doc_string(doc, "state", service_state_name(service->state));
        doc_string(doc, "code", service->reason.code);
        doc_string(doc, "reason", service->reason.text);
        list = doc_array(doc, "warnings");
        FOREACH(warning, service->warnings) {
                Doc entry = doc_object(list, NULL);

                doc_string(entry, "code", warning->code);
                doc_string(entry, "reason", warning->text);
        }

        doc_int(doc, "processes", (int64_t) instance->members.n);
        list = doc_array(doc, "pids");
        for (size_t i = 0; i < MIN(instance->members.n, (size_t) PIDS_LISTED_MAX); i++)
                doc_int(list, NULL, instance->members.items[i]->stat.id);
        doc_int(doc, "threads", service->n_threads);
        doc_int(doc, "threads_off_node", service->n_off_target);
        doc_int(doc, "threads_pinned", service->n_pinned);
        doc_int(doc, "threads_to_move", service->n_moves);
        doc_real(doc, "cpu_use", instance->cpu_use);
        report_memory(reporter, doc, service, title);
}

void report_services(Reporter *reporter) {
        Doc list = doc_array(reporter->root, "services");
        const Rule *previous = NULL;

        FOREACH(service, reporter->plan->services) {
                const char *title = INSTANCE_TITLE(service->instance);
                bool idle = !previous || service->instance->rule != previous;

                if (service->standby)
                        continue;
                previous = service->instance->rule;
                for (const ServicePlan *other = service;
                     idle && other < reporter->plan->services.items + reporter->plan->services.n &&
                     other->instance->rule == previous;
                     other++)
                        idle = other->n_threads == 0;

                reporter->n_services += service->n_threads > 0 && service->state != SERVICE_IGNORED &&
                                        service->state != SERVICE_NO_EFFECT;
                reporter->n_services_aligned += service->state == SERVICE_ALIGNED;
                find_service_troubles(reporter, service, title, idle);
                report_service(reporter, doc_object(list, NULL), service, title);
        }

        list = doc_array(reporter->root, "drop_ins");
        FOREACH(drop_in, reporter->plan->drop_ins)
                doc_string(list, NULL, drop_in->unit);
}
