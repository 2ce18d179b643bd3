/* SPDX-License-Identifier: MIT */
/* Services, with their memory and their drop-ins. */

#include "plan/holds.h"
#include "status/builder.h"
#include "workloads/cgroup.h"

#define PIDS_LISTED_MAX 4096
#define REMOTE_MEMORY_NOTICED (16 * MIB)

static const PlacementState service_states[] = {
        [SERVICE_ALIGNED] = STATE_ALIGNED,       [SERVICE_PENDING] = STATE_PENDING,
        [SERVICE_MEASURING] = STATE_MEASURING,   [SERVICE_WAITING] = STATE_WAITING,
        [SERVICE_UNRESOLVED] = STATE_UNRESOLVED, [SERVICE_NO_EFFECT] = STATE_NO_EFFECT,
        [SERVICE_NO_ROOM] = STATE_NO_ROOM,       [SERVICE_REFUSED] = STATE_REFUSED,
        [SERVICE_CONFLICT] = STATE_CONFLICT,     [SERVICE_RESTART_NEEDED] = STATE_RESTART_NEEDED,
        [SERVICE_IGNORED] = STATE_IGNORED,       [SERVICE_OVERRIDDEN] = STATE_OVERRIDDEN,
        [SERVICE_REVERTED] = STATE_REVERTED,     [SERVICE_WATCHED] = STATE_WATCHING,
};

static const PageMemory *pages_of(const Builder *builder, const ServicePlan *service) {
        return &memory_of_workload(builder->memory, service->workload->serial)->pages;
}

static int find_unresolved(const Builder *builder, const ServicePlan *service, const char *title, bool optional) {
        const char *origin = ORIGIN(&service->workload->rule->origin);
        const Reason *reason = &service->reason;

        if (streq(reason->code, "no-node"))
                return add_warning(builder, reason->code, title, "Give the device's node in a [device] rule.",
                                   "%s: %s is left alone: %s", origin, title, reason->text);
        if (optional || service->workload->target.pending)
                return 0;
        return add_fault(builder, "no-match", title, "Correct the rule, or add 'optional = yes'.",
                         "%s: %s is left alone: %s", origin, title, reason->text);
}

static int find_remote_threads(const Builder *builder, const ServicePlan *service, const char *title) {
        if (service->state == SERVICE_PENDING)
                return add_fault(builder, "remote-thread", title, advice_to_act(builder),
                                 "%s: %u of its %u threads can run outside its CPUs", title, service->n_off_target,
                                 service->n_threads);
        return add_fault(builder, "remote-thread", title, "Remove the cause, or override it with 'force'.",
                         "%s: %u of its %u threads can run outside its CPUs: %s", title, service->n_off_target,
                         service->n_threads, service->reason.text);
}

/* No event tells of a user's units, so they are looked for only when a report has a fault to explain. */
static int find_no_match(const Builder *builder, const Workload *workload, const char *title, Reason *reason) {
        const Unit *unit = workload->unit_facts;
        const Rule *rule = workload->rule;
        int r = unit && !unit->settings.found && builder_reads_host(builder)
                        ? cgroup_find_user_unit(builder->inputs->host.kernel, unit->settings.name)
                        : FACT_ABSENT;

        if (r < 0)
                return r;
        if (r == FACT_ABSENT)
                return add_fault(
                        builder, "no-match", title, "Start the service, correct the rule, or add 'optional = yes'.",
                        "%s: the rule for %s matches nothing that is running", ORIGIN(&rule->origin), rule->name);

        APPEND(reason->text, "; it is a user's unit, which 'cgroup = %.80s' matches", unit->settings.name);
        return add_fault(builder, "no-match", title, "Match it with 'cgroup =' in place of 'unit ='.",
                         "%s: %s is a user's unit, which only 'cgroup = %s' matches", ORIGIN(&rule->origin),
                         unit->settings.name, unit->settings.name);
}

static int find_state_trouble(const Builder *builder, const ServicePlan *service, const char *title, bool rule_is_idle,
                              Reason *reason) {
        bool optional = service->workload->settings.optional;

        if (service->state == SERVICE_UNRESOLVED)
                return find_unresolved(builder, service, title, optional);
        if (service->state == SERVICE_CONFLICT && service->n_off_target == 0 && service->n_threads > 0)
                return add_fault(builder, service->reason.code, title, "Correct the rule, or remove the cause.",
                                 "%s: its rule cannot apply: %s", title, service->reason.text);
        if (service->n_threads == 0)
                return rule_is_idle && !optional ? find_no_match(builder, service->workload, title, reason) : 0;
        if (service->n_off_target > 0 && service->state != SERVICE_MEASURING)
                return find_remote_threads(builder, service, title);
        if (service->state == SERVICE_RESTART_NEEDED || service->state == SERVICE_REFUSED ||
            service->state == SERVICE_NO_ROOM)
                return add_warning(builder, service->reason.code, title,
                                   "'numatunectl explain' shows the rule and what was ruled out.", "%s: %s", title,
                                   service->reason.text);
        return 0;
}

/* What is found out here may add to the plan's reason. */
static int find_service_troubles(const Builder *builder, const ServicePlan *service, const char *title,
                                 bool rule_is_idle, Reason *reason) {
        if (service->state == SERVICE_IGNORED || service->state == SERVICE_OVERRIDDEN ||
            service->state == SERVICE_REVERTED)
                return 0;
        FOREACH(warning, service->warnings) {
                int r = add_warning(builder, warning->code, title, "numatune.conf(5) describes this under GUARDS.",
                                    "%s: %s", title, warning->text);

                if (r < 0)
                        return r;
        }
        return find_state_trouble(builder, service, title, rule_is_idle, reason);
}

/* A whole cgroup's figures come from the kernel's own totals, which are newer than the last walk of its pages. */
static int add_memory_usage(const Builder *builder, const Workload *workload, StatusMemory *memory) {
        _cleanup_(memory_usage_done) MemoryUsage totals = {};
        const MemoryUsage *usage = &workload->usage;

        if (workload->whole && builder_reads_host(builder)) {
                int r = memory_usage_add_cgroup(&totals, builder->inputs->host.kernel, workload->cgroup);

                if (r < 0)
                        return r;
                if (r == FACT_FOUND)
                        usage = &totals;
        }
        for (size_t i = 0; i < usage->parts.n;) {
                StatusMemoryUsage draft = { usage->parts.items[i].node };
                int r;

                for (; i < usage->parts.n && usage->parts.items[i].node == draft.node; i++)
                        draft.bytes += usage->parts.items[i].bytes;
                r = list_append(&memory->by_node, &status_memory_usage_type, &draft);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int weigh_memory(const Builder *builder, const ServicePlan *service, const char *title, StatusService *result) {
        const PackedSet *home = service->policy > POLICY_LOCAL ? service->policy_nodes : result->nodes;
        StatusMemory *memory = &result->memory;
        uint64_t all = 0, remote = 0, on_purpose = service->placed_elsewhere;

        FOREACH(usage, memory->by_node) {
                all += usage->bytes;
                if (packed_has(home, usage->node))
                        continue;
                remote += usage->bytes;
                on_purpose += node_lacks_cpus(&builder->inputs->host.topology, usage->node) ? usage->bytes : 0;
        }
        if (all == 0 || !service->choice.cpus)
                return 0;

        memory->local_share = 1 - (double) remote / (double) all;
        remote -= MIN(remote, on_purpose);
        if (service->state == SERVICE_WATCHED || remote < REMOTE_MEMORY_NOTICED || remote <= all / 10 || memory->moving)
                return 0;
        return add_warning(builder, "remote-memory", title,
                           "Private pages follow after 10 s; shared and huge ones only with a restart.",
                           "%s: %s of its %s is on other nodes", title, FORMAT_BYTES(remote), FORMAT_BYTES(all));
}

static int build_memory(const Builder *builder, const ServicePlan *service, const char *title, StatusService *result) {
        int error = pages_of(builder, service)->error;
        int r = add_memory_usage(builder, service->workload, &result->memory);

        if (r < 0)
                return r;
        /* A move that has been given up is among the service's own warnings. */
        if (error < 0 && !page_error_is_final(error)) {
                r = add_warning(builder, "page-move-failed", title, "It is tried again later.",
                                "%s: its pages could not all be moved: %s", title, strerror(-error));
                if (r < 0)
                        return r;
        }
        return weigh_memory(builder, service, title, result);
}

/* The variant is left out unless two workloads would have the same id. */
static char *format_id(const Workload *workload, char *id, size_t size) {
        text_format(id, size, "%s%s", workload->rule->registered ? "+" : "", workload->rule->name);
        if (!isempty(workload->key))
                text_append(id, size, ":%s", workload->key);
        if (workload->shares_key && workload->variant)
                text_append(id, size, ":%s", workload->variant);
        return id;
}

static int add_service(const Builder *builder, const ServicePlan *service, const char *title, const Reason *reason) {
        const Workload *workload = service->workload;
        const PageMemory *pages = pages_of(builder, service);
        const DaemonStatus *daemon = builder->daemon;
        char id[2 * PATH_MAX];

        assert(service->state < ELEMENTSOF(service_states));

        StatusService draft = {
                .id = format_id(workload, id, sizeof(id)),
                .name = workload->rule->name,
                .title = title,
                .instance = workload->key,
                .unit = workload->unit ?: workload->rule->match.unit,
                .cgroup = workload->cgroup,
                .registered = workload->rule->registered,
                .state = service_states[service->state],
                .code = reason->code,
                .reason = reason->text,
                .processes = workload->processes.n,
                .threads = service->n_threads,
                .threads_off_node = service->n_off_target,
                .threads_pinned = service->n_pinned,
                .threads_to_move = service->n_moves,
                .cpu_use = workload->cpu_use,
                .memory.policy = memory_policy_name(service->policy),
                .memory.nodes = service->policy_nodes,
                .memory.local_share = -1,
                .memory.moving = pages->moving,
                .memory.moved_bytes =
                        daemon->moving_workload == workload->serial ? daemon->moving_bytes : pages->moved_bytes,
                .memory.to_move_bytes = pages->total_bytes,
        };

        return list_append(&builder->status->services, &status_service_type, &draft);
}

static int add_lists(const Builder *builder, const ServicePlan *service, StatusService *result) {
        const Workload *workload = service->workload;

        FOREACH(warning, service->warnings) {
                StatusWarning draft = { warning->code, warning->text };
                int r = list_append(&result->warnings, &status_warning_type, &draft);

                if (r < 0)
                        return r;
        }
        FOREACH(note, service->notes) {
                StatusWarning draft = { note->code, note->text };
                int r = list_append(&result->notes, &status_warning_type, &draft);

                if (r < 0)
                        return r;
        }
        for (size_t i = 0; i < MIN(workload->processes.n, (size_t) PIDS_LISTED_MAX); i++)
                if (vector_append(&result->pids, workload->processes.items[i]->pid) < 0)
                        return -ENOMEM;
        return packed_store(&result->nodes,
                            topology_nodes_of_cpus(&builder->inputs->host.topology, unpack(service->choice.cpus)));
}

static int build_service(const Builder *builder, const ServicePlan *service, bool rule_is_idle) {
        const char *title = WORKLOAD_TITLE(service->workload);
        StatusService *result;
        Reason reason = service->reason;
        int r = find_service_troubles(builder, service, title, rule_is_idle, &reason);

        if (r < 0)
                return r;
        r = add_service(builder, service, title, &reason);
        if (r < 0)
                return r;

        result = list_last(&builder->status->services);
        r = build_choice(builder, &service->choice, &service->workload->settings, service->workload, &result->choice);
        if (r < 0)
                return r;
        r = add_lists(builder, service, result);
        if (r < 0)
                return r;
        return build_memory(builder, service, title, result);
}

/* A rule's workloads follow each other in the plan, from `first` on. */
static bool rule_has_threads(const Plan *plan, const ServicePlan *first) {
        const ServicePlan *end = plan->services.items + plan->services.n;

        for (const ServicePlan *other = first; other < end && other->workload->rule == first->workload->rule; other++)
                if (other->n_threads > 0)
                        return true;
        return false;
}

int build_services(const Builder *builder) {
        const Rule *previous = NULL;
        int r;

        FOREACH(service, builder->plan->services) {
                assert(service->workload->rule);
                if (service->standby)
                        continue;
                /* An idle rule is reported once, with its first workload. */
                r = build_service(builder, service,
                                  service->workload->rule != previous && !rule_has_threads(builder->plan, service));
                if (r < 0)
                        return r;
                previous = service->workload->rule;
        }
        FOREACH(drop_in, builder->plan->drop_ins) {
                const char *unit = drop_in->unit;

                r = list_append(&builder->status->drop_ins, &status_text_type, &unit);
                if (r < 0)
                        return r;
        }
        return 0;
}
