/* SPDX-License-Identifier: MIT */
#include "plan/pages.h"
#include "plan/guards.h"
#include "plan/holds.h"
#include "plan/trial.h"
#include "workloads/walks.h"

/* So that a flapping link does not shuttle pages. */
#define SETTLING_TIME (10 * USEC_PER_SEC)
#define FIGURES_GOOD_FOR USEC_PER_MINUTE
/* A service for which there is no room may shrink until it fits. */
#define CROWDED_USAGE_GOOD_FOR (5 * USEC_PER_MINUTE)

static const PageMemory *pages_of(const Planner *planner, const ServicePlan *service) {
        return &memory_of_workload(planner->memory, service->workload->serial)->pages;
}

usec_t usage_age(const Planner *planner, const ServicePlan *service) {
        if (service->workload->usage_read_at < pages_of(planner, service)->moved_at)
                return UINT64_MAX;
        return workload_usage_age(service->workload, planner->plan->time);
}

usec_t usage_rest(const Workload *workload) {
        return workload->usage.cost * REST_PER_WALK;
}

void need_usage(ServicePlan *service, UsageNeed need) {
        service->usage_need = MAX(service->usage_need, need);
}

/* Pages go from `sources` to `nodes`. */
typedef struct Route {
        Set sources, nodes;
} Route;

static Set home_nodes(const Planner *planner, const ServicePlan *service) {
        const Topology *topology = planner->topology;

        if (service->policy > POLICY_LOCAL)
                return unpack(service->policy_nodes);
        return nodes_with_memory(topology, topology_nodes_of_cpus(topology, unpack(service->choice.cpus)));
}

/* Returns whether any pages could have to move. Only a policy can name a node without CPUs, and it then wants the
 * pages there. What else is on such a node, the kernel has demoted or the program has put there. */
static bool choose_route(const Planner *planner, const ServicePlan *service, const Set *home, Route *ret) {
        const Topology *topology = planner->topology;
        Set with_cpus = topology_nodes_of_cpus(topology, topology->online);

        ret->sources = set_minus(set_and(topology->memory_nodes, with_cpus), *home);
        ret->nodes = service->policy > POLICY_LOCAL ? *home : set_and(*home, with_cpus);
        if (service->choice.nodes)
                ret->nodes = set_and(ret->nodes, unpack(service->choice.nodes));
        return settings_move_memory(&service->workload->settings) && !memory_policy_interleaves(service->policy) &&
               !set_empty(ret->sources) && !set_empty(ret->nodes);
}

static uint64_t count_remote_bytes(const Planner *planner, const ServicePlan *service, const Set *sources) {
        uint64_t bytes = 0;

        if (usage_age(planner, service) != UINT64_MAX)
                FOREACH(part, service->workload->usage.parts)
                        if (set_has(sources, part->node) && find_hold(planner, service, part) == HOLD_NONE)
                                bytes += part->bytes;
        return bytes;
}

/* What a resting process has gained since its last walk is taken to lie like the rest. */
static uint64_t count_unseen_bytes(const Workload *workload, uint64_t remote) {
        uint64_t then = workload->usage.footprint.resident, now = workload->footprint.resident;

        if (workload->usage.outdated_until == 0 || then == 0 || now <= then)
                return 0;
        return (uint64_t) ((double) remote * (double) (now - then) / (double) then);
}

static int note_what_stays(const Planner *planner, ServicePlan *service, const Set *home) {
        const Workload *workload = service->workload;
        HeldMemory held = {};

        if (workload_usage_age(workload, planner->plan->time) == UINT64_MAX)
                return 0;
        if (workload->usage.policy_only && service->n_moves > 0)
                return service_note(service, "memory-unexamined",
                                    "whether its memory can follow is not known here; 'numatunectl plan' looks");

        FOREACH(part, workload->usage.parts) {
                Hold hold = set_has(home, part->node) ? HOLD_NONE : find_hold(planner, service, part);

                if (hold_is_deliberate(hold))
                        held_memory_add(&held, part, hold);
                if (hold_is_deliberate(hold) && !node_lacks_cpus(planner->topology, part->node))
                        service->placed_elsewhere += part->bytes;
        }
        if (held.bytes < PAGES_WORTH_MOVING)
                return 0;
        return service_note(service, "memory-stays", "%s of its memory stays on node %.60s, because it is %s",
                            FORMAT_BYTES(held.bytes), SET_LIST(held.nodes), FORMAT_HOLDS(&held));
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
        bool at_once = trial_awaits_pages(planner, service->workload);
        usec_t time = planner->plan->time;

        if (!packed_equal(pages->nodes, service->page_nodes))
                return at_once ? time : time + SETTLING_TIME;
        if (pages->due == 0 && brings_memory)
                return at_once ? time : time + MAX(SETTLING_TIME, usage_rest(service->workload));
        return pages->due;
}

static int look_again_at(const Planner *planner, ServicePlan *service, usec_t time) {
        service->pages_due = time;
        if (time > 0)
                plan_again_by(planner->plan, time);
        return 0;
}

static int schedule(const Planner *planner, ServicePlan *service, uint64_t remote, Admission room) {
        const Workload *workload = service->workload;
        usec_t time = planner->plan->time, age = usage_age(planner, service);

        if (service->pages_due == 0 || time < service->pages_due)
                return look_again_at(planner, service, service->pages_due);
        if (pages_of(planner, service)->moving)
                return add_page_move(planner, service, remote);
        /* Whether there is room by now shows in meminfo. */
        if (room == HELD_BACK && age < MAX(CROWDED_USAGE_GOOD_FOR, usage_rest(workload)))
                return look_again_at(planner, service, time + PAGES_RETRY_AFTER);
        /* A trial cannot wait until a process has rested. */
        if (trial_awaits_pages(planner, workload) &&
            (age > time - service->pages_due || workload->usage.outdated_until > 0)) {
                need_usage(service, USAGE_FOR_MOVE);
                return 0;
        }
        if (age > time - service->pages_due) {
                need_usage(service, USAGE_FOR_PAGES);
                return 0;
        }
        if (room == HELD_BACK)
                return look_again_at(planner, service, time + PAGES_RETRY_AFTER);
        if (remote >= PAGES_WORTH_MOVING)
                return add_page_move(planner, service, remote);
        /* The last walk of a resting process may have missed pages. */
        return look_again_at(planner, service,
                             workload->usage.outdated_until > 0 ? MAX(workload->usage.outdated_until, time + 1) : 0);
}

static int warn_if_given_up(const Planner *planner, ServicePlan *service) {
        const PageMemory *pages = pages_of(planner, service);

        if (!page_error_is_final(pages->error) || !packed_equal(pages->nodes, service->page_nodes))
                return 0;
        return service_warn(service, "page-move-failed",
                            "the kernel refuses to move its pages to node %.60s: %s; 'numatunectl reload' tries again",
                            SET_LIST(unpack(service->page_nodes)), strerror(-pages->error));
}

int plan_pages(const Planner *planner, ServicePlan *service, bool brings_memory) {
        Set home = home_nodes(planner, service);
        uint64_t remote;
        Route route;
        int room, r;

        r = note_what_stays(planner, service, &home);
        if (r < 0 || !choose_route(planner, service, &home, &route))
                return r;
        remote = count_remote_bytes(planner, service, &route.sources);
        room = pages_of(planner, service)->moving
                       ? ADMITTED
                       : guard_memory_fit(planner, service, &route.nodes,
                                          remote + count_unseen_bytes(service->workload, remote));
        if (room < 0)
                return room;
        if (!(planner->plan->request.writes & WRITES_PAGES) || trial_holds_pages(planner, service->workload))
                return 0;

        if (packed_store(&service->page_nodes, route.nodes) < 0 ||
            packed_store(&service->page_sources, route.sources) < 0)
                return -ENOMEM;
        r = warn_if_given_up(planner, service);
        if (r < 0)
                return r;
        service->pages_due = find_due_time(planner, service, brings_memory);
        return schedule(planner, service, remote, room);
}

int plan_figures(const Planner *planner, ServicePlan *service) {
        const Workload *workload = service->workload;

        /* The kernel keeps running totals for a whole cgroup. */
        if (workload->processes.n > 0 && !workload->has_memory_totals && !pages_of(planner, service)->moving &&
            usage_age(planner, service) > MAX(FIGURES_GOOD_FOR, usage_rest(workload)))
                need_usage(service, USAGE_FOR_FIGURES);

        if (workload->blocked_by == 0) {
                planner->plan->awaiting |= service->usage_need >= USAGE_FOR_STATE;
                return 0;
        }
        return service_warn(
                service, "memory-unreadable",
                "its memory cannot be read for now, because process %d is blocked in the kernel or very large",
                workload->blocked_by);
}
