/* SPDX-License-Identifier: MIT */
#include "plan/pages.h"
#include "plan/guards.h"

/* So that a flapping link does not shuttle pages. */
#define SETTLING_TIME (10 * USEC_PER_SEC)
#define FIGURES_GOOD_FOR USEC_PER_MINUTE
/* A reading walks the process's page tables, so one that nothing calls for waits this many times its cost. */
#define REST_PER_READING 1000

static const PageMemory *pages_of(const Planner *planner, const ServicePlan *service) {
        return &memory_of_workload(planner->memory, service->workload->serial)->pages;
}

usec_t usage_age(const Planner *planner, const ServicePlan *service) {
        if (service->workload->usage_read_at < pages_of(planner, service)->moved_at)
                return UINT64_MAX;
        return workload_usage_age(service->workload, planner->plan->time);
}

void need_usage(ServicePlan *service, UsageNeed need) {
        service->usage_need = MAX(service->usage_need, need);
}

static Set choose_nodes(const Planner *planner, const ServicePlan *service) {
        const Topology *topology = planner->topology;
        Set nodes =
                service->policy > POLICY_LOCAL
                        ? unpack(service->policy_nodes)
                        : nodes_with_memory(topology, topology_nodes_of_cpus(topology, unpack(service->choice.cpus)));

        if (!settings_move_memory(&service->workload->settings) || memory_policy_interleaves(service->policy) ||
            set_within(topology->memory_nodes, nodes))
                return (Set){};
        return nodes;
}

static uint64_t count_remote_bytes(const Planner *planner, const ServicePlan *service, const Set *nodes) {
        uint64_t bytes = 0;

        if (usage_age(planner, service) != UINT64_MAX)
                FOREACH(usage, service->workload->usage.nodes)
                        bytes += set_has(nodes, usage->node) ? 0 : usage->movable;
        return bytes;
}

/* A process whose threads have all pinned themselves elsewhere keeps its pages there. */
static bool follows_rule(const Process *process, const ServicePlan *service, const Set *cpus) {
        FOREACH(thread, process->threads)
                if (thread_workload(process, thread) == service->workload && packed_within(thread->affinity, cpus))
                        return true;
        return false;
}

static int add_page_move(const Planner *planner, const ServicePlan *service, uint64_t bytes) {
        Set cpus = unpack(service->choice.cpus);
        PageMove *move = vector_push(&planner->plan->page_moves);

        if (!move)
                return -ENOMEM;
        move->service = service;
        move->bytes = bytes;
        move->under_way = pages_of(planner, service)->moving;
        FOREACH(process, service->workload->processes)
                if (follows_rule(*process, service, &cpus) && vector_append(&move->processes, *process) < 0)
                        return -ENOMEM;
        return 0;
}

/* A time that is set stays set, so that neither new threads nor other rules put a move off. */
static usec_t find_due_time(const Planner *planner, const ServicePlan *service, bool brings_memory) {
        const PageMemory *pages = pages_of(planner, service);
        usec_t time = planner->plan->time;

        if (!packed_equal(pages->nodes, service->page_nodes))
                return time + SETTLING_TIME;
        if (pages->due == 0 && brings_memory)
                return time + MAX(SETTLING_TIME, service->workload->usage_cost * REST_PER_READING);
        return pages->due;
}

static int schedule(const Planner *planner, ServicePlan *service, uint64_t remote, Admission room) {
        Plan *plan = planner->plan;

        if (service->pages_due == 0)
                return 0;
        if (plan->time < service->pages_due) {
                plan_again_by(plan, service->pages_due);
                return 0;
        }
        if (pages_of(planner, service)->moving)
                return add_page_move(planner, service, remote);
        if (usage_age(planner, service) > plan->time - service->pages_due) {
                need_usage(service, USAGE_FOR_PAGES);
                return 0;
        }
        if (room == ADMITTED && remote >= PAGES_WORTH_MOVING)
                return add_page_move(planner, service, remote);

        service->pages_due = room == ADMITTED ? 0 : plan->time + PAGES_RETRY_AFTER;
        if (service->pages_due > 0)
                plan_again_by(plan, service->pages_due);
        return 0;
}

int plan_pages(const Planner *planner, ServicePlan *service, bool brings_memory) {
        Set nodes = choose_nodes(planner, service);
        uint64_t remote;
        int room;

        if (set_empty(nodes))
                return 0;
        remote = count_remote_bytes(planner, service, &nodes);
        room = pages_of(planner, service)->moving ? ADMITTED : guard_memory_fit(planner, service, &nodes, remote);
        if (room < 0)
                return room;
        if (!(planner->plan->request.writes & WRITES_PAGES))
                return 0;

        if (packed_store(&service->page_nodes, nodes) < 0)
                return -ENOMEM;
        service->pages_due = find_due_time(planner, service, brings_memory);
        return schedule(planner, service, remote, room);
}

int plan_figures(const Planner *planner, ServicePlan *service) {
        const Workload *workload = service->workload;

        /* The kernel keeps running totals for a whole cgroup. */
        if (workload->processes.n > 0 && !workload->has_memory_totals && !pages_of(planner, service)->moving &&
            usage_age(planner, service) > MAX(FIGURES_GOOD_FOR, workload->usage_cost * REST_PER_READING))
                need_usage(service, USAGE_FOR_FIGURES);

        if (workload->blocked_by == 0) {
                planner->plan->awaiting |= service->usage_need == USAGE_FOR_STATE;
                return 0;
        }
        return service_warn(
                service, "memory-unreadable",
                "its memory cannot be read for now, because process %d is blocked in the kernel or very large",
                workload->blocked_by);
}
