/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "plan/dropins.h"
#include "plan/services.h"

#define STARVING_PRESSURE 0.4

typedef struct Thread {
        Member *member;
        Task *task;
        bool pinned; /* and not forced */
        int slot;
} Thread;

/* A place that `spread` deals threads out to: a core or a node. */
typedef struct Slot {
        int id;
        PackedSet *cpus;
        unsigned n_threads;
} Slot;

/* One service's threads, while it is being planned. */
typedef struct Crew {
        ServicePlan *service;
        Set cpus;
        VECTOR(Thread) threads;
        VECTOR(Slot) slots;
} Crew;

typedef struct Planner {
        const World *world;
        Plan *plan;
        double *demand;     /* by CPU */
        unsigned *n_spread; /* threads dealt to each core, by all services */
} Planner;

int service_warn(ServicePlan *service, const char *code, const char *format, ...) {
        Reason *warning = vector_push(&service->warnings);
        va_list arguments;

        if (!warning)
                return -ENOMEM;
        warning->code = code;
        va_start(arguments, format);
        vsnprintf(warning->text, sizeof(warning->text), format, arguments);
        va_end(arguments);
        return 0;
}

static void crew_done(Crew *crew) {
        FOREACH(slot, crew->slots)
                free(slot->cpus);
        vector_done(&crew->slots);
        vector_done(&crew->threads);
}

/* The guard that protects a thread's own CPUs. */
static Guard pin_source(const Instance *instance, const Task *task) {
        return instance->cpuset && packed_equal(instance->cpuset, task->affinity) ? GUARD_CPUSET
               : instance->own_placement                                          ? GUARD_UNIT_SETTINGS
                                                                                  : GUARD_PINNED;
}

static int crew_gather(Crew *crew) {
        const Instance *instance = crew->service->instance;

        FOREACH(member, instance->members)
                FOREACH(task, (*member)->tasks) {
                        if (task_instance(*member, task) != instance)
                                continue;

                        bool pinned = task->ownership == TASK_PINNED &&
                                      !(instance->settings.force & pin_source(instance, task));
                        if (vector_append(&crew->threads, ((Thread){ *member, task, pinned, -1 })) < 0)
                                return -ENOMEM;
                        crew->service->n_threads++;
                        crew->service->n_pinned += pinned;
                        crew->service->n_off_target +=
                                crew->service->choice.cpus && !packed_within(task->affinity, &crew->cpus);
                }
        return 0;
}

static int add_move(Plan *plan, Member *member, Task *task, const ServicePlan *service, const PackedSet *cpus) {
        return vector_append(&plan->thread_moves, ((ThreadMove){ member, task, service }))
                       ?: packed_copy(&plan->thread_moves.items[plan->thread_moves.n - 1].cpus, cpus);
}

static int make_slots(const Topology *topology, Crew *crew) {
        const Settings *settings = &crew->service->instance->settings;
        Set left = crew->cpus;

        SET_FOREACH(cpu, &left) {
                const Node *node = topology_node(topology, topology->cpus[cpu].node);
                Set cpus = settings->spread == SPREAD_CORE           ? topology_cores_of(topology, set_of(cpu))
                           : settings->spread == SPREAD_NODE && node ? node->cpus
                                                                     : left;
                Slot *slot = vector_push(&crew->slots);

                if (!slot || packed_store(&slot->cpus, set_and(cpus, left)) < 0)
                        return -ENOMEM;
                slot->id = topology->cpus[cpu].core;
                left = set_minus(left, cpus);
        }
        return 0;
}

static void take_slot(const Planner *planner, Crew *crew, Thread *thread, Slot *slot) {
        thread->slot = (int) (slot - crew->slots.items);
        slot->n_threads++;
        planner->n_spread[slot->id] += crew->slots.n > 1;
}

static void deal_threads(const Planner *planner, Crew *crew) {
        unsigned most = DIV_ROUND_UP(crew->threads.n, crew->slots.n);

        /* A thread that pinned itself to a core occupies it all the same. */
        for (int pinned = true; pinned >= false; pinned--)
                FOREACH(thread, crew->threads)
                        FOREACH(slot, crew->slots)
                                if (thread->pinned == pinned && thread->slot < 0 &&
                                    (pinned ? packed_has(slot->cpus, packed_single(thread->task->affinity))
                                            : slot->n_threads < most &&
                                                      packed_equal(slot->cpus, thread->task->affinity)))
                                        take_slot(planner, crew, thread, slot);

        FOREACH(thread, crew->threads) {
                Slot *best = crew->slots.items;

                if (thread->pinned || thread->slot >= 0)
                        continue;
                FOREACH(slot, crew->slots)
                        if ((COMPARE(slot->n_threads, best->n_threads)
                                     ?: COMPARE(planner->n_spread[slot->id], planner->n_spread[best->id])) < 0)
                                best = slot;
                take_slot(planner, crew, thread, best);
        }
}

static int move_threads(const Planner *planner, Crew *crew) {
        ServicePlan *service = crew->service;
        const Instance *instance = service->instance;
        int r = make_slots(&planner->world->host.topology, crew);

        if (r < 0 || crew->slots.n == 0)
                return r;
        deal_threads(planner, crew);
        if (instance->settings.spread == SPREAD_CORE && crew->threads.n > crew->slots.n)
                r = service_warn(service, "no-room", "%zu threads share %zu core%s", crew->threads.n, crew->slots.n,
                                 plural(crew->slots.n));

        /* To a thread that may run anywhere, "anywhere" is no news. */
        bool anywhere =
                crew->slots.n == 1 && !service->choice.hard && set_within(planner->world->roster.unpinned, crew->cpus);
        FOREACH(thread, crew->threads) {
                if (thread->pinned || (anywhere && thread->task->ownership == TASK_FREE) ||
                    packed_equal(crew->slots.items[thread->slot].cpus, thread->task->affinity))
                        continue;
                service->n_moves++;
                r = r
                            ?: add_move(planner->plan, thread->member, thread->task, service,
                                        crew->slots.items[thread->slot].cpus);
        }
        return r;
}

/* Until it is measured, every thread that is runnable just now is taken to use a whole CPU. */
static double cpu_use(const Crew *crew) {
        double use = 0;

        if (crew->service->instance->cpu_use >= 0)
                return crew->service->instance->cpu_use;
        FOREACH(thread, crew->threads)
                use += thread->task->running;
        return use;
}

static bool is_there_already(const Crew *crew) {
        FOREACH(thread, crew->threads)
                if (thread->task->ownership == TASK_OURS && packed_within(thread->task->affinity, &crew->cpus))
                        return true;
        return crew->service->n_off_target == 0 || crew->service->n_pinned == crew->threads.n;
}

static bool admit(const Planner *planner, const Crew *crew) {
        const World *world = planner->world;
        Set current = {};

        if (set_within(world->roster.unpinned, crew->cpus))
                return true;
        FOREACH(thread, crew->threads)
                if (!thread->pinned)
                        current = set_or(current, unpack(thread->task->affinity));
        return guard_cpu_use(crew->service, planner->demand, cpu_use(crew)) &&
               guard_stuck_memory(world, crew->service, current);
}

static bool describe_conflict(const Crew *crew) {
        ServicePlan *service = crew->service;
        const Instance *instance = service->instance;

        FOREACH(thread, crew->threads) {
                const Task *task = thread->task;
                const char *source = guard_name(pin_source(instance, task));

                if (packed_within(task->affinity, &crew->cpus) || (!thread->pinned && task->refusal == 0))
                        continue;
                if (!thread->pinned)
                        reason_set(&service->reason, "move-refused", "the kernel refuses to move thread %d (%s): %s",
                                   task->tid, task->name, strerror(task->refusal));
                else
                        reason_set(&service->reason, source,
                                   "thread %d (%s) %s CPUs %.60s, outside %.60s (force = %s overrides)", task->tid,
                                   task->name,
                                   streq(source, "cpuset") ? "is confined by a cpuset to" : "has pinned itself to",
                                   SET_LIST(unpack(task->affinity)), SET_LIST(crew->cpus), source);
                return true;
        }
        return false;
}

static bool describe_missing_policy(ServicePlan *service) {
        const Instance *instance = service->instance;
        const MemoryUsage *survey = &instance->survey;

        if (service->policy == POLICY_DEFAULT || service->policy_withheld)
                return false;
        service->wants_survey |= instance->survey_age == UINT64_MAX;
        if (instance->survey_age == UINT64_MAX || survey->n_processes == 0 ||
            (survey->policy == service->policy && packed_is(service->policy_nodes, &survey->policy_nodes)))
                return false;

        if (service_takes_drop_in(service))
                reason_set(&service->reason, "restart-needed",
                           "it started without the %s policy; 'systemctl restart %s' applies it",
                           memory_policy_name(service->policy), instance->unit);
        else
                reason_set(&service->reason, "needs-run",
                           "it can get the %s policy only as it starts: start it with 'numatunectl run'",
                           memory_policy_name(service->policy));
        return true;
}

static bool has_no_effect(const World *world, const ServicePlan *service) {
        const Settings *settings = &service->instance->settings;

        return service->policy == POLICY_DEFAULT && !service->choice.hard &&
               set_within(world->roster.unpinned, unpack(service->choice.cpus)) && settings->spread == SPREAD_NO &&
               set_within(topology_nodes_of_cpus(&world->host.topology, world->roster.unpinned),
                          topology_nodes_of_cpus(&world->host.topology, unpack(service->choice.cpus)));
}

static int conclude(const Planner *planner, const Crew *crew) {
        ServicePlan *service = crew->service;
        const Instance *instance = service->instance;
        bool restart = describe_missing_policy(service), conflict = describe_conflict(crew);
        int r = service->n_pinned < service->n_threads ? plan_page_moves(planner->world, service) : 0;

        if (conflict)
                service->state = SERVICE_CONFLICT;
        else if (restart)
                service->state = SERVICE_RESTART_NEEDED;
        else if (service->n_moves > 0)
                service->state = SERVICE_PENDING;

        if (instance->pressure >= STARVING_PRESSURE && !set_within(planner->world->roster.unpinned, crew->cpus))
                r = r
                            ?: service_warn(
                                       service, "starving",
                                       "its threads waited for a CPU %.0f%% of the time; CPUs %.100s may be too few",
                                       instance->pressure * 100, SET_LIST(crew->cpus));
        return r;
}

/* Returns 1 if the rule has CPUs and threads to put on them; otherwise the state says why not. */
static int check_applies(const World *world, const Crew *crew) {
        ServicePlan *service = crew->service;
        const Instance *instance = service->instance;
        int r;

        service->reason = service->choice.reason;
        if (!service->choice.cpus) {
                service->state = instance->settings.ignore          ? SERVICE_IGNORED
                                 : instance->target.unresolved.code ? SERVICE_UNRESOLVED
                                                                    : SERVICE_NO_ROOM;
                return 0;
        }
        r = plan_memory_policy(world, service);
        if (r >= 0 && service->choice.shortage)
                r = service_warn(service, "no-room", "%s", service->choice.shortage);
        if (r < 0)
                return r;

        if (instance->overridden && crew->threads.n == 0) {
                service->state = SERVICE_OVERRIDDEN;
                reason_set(&service->reason, "overridden",
                           "a later rule matches the same processes, and takes this one's keys in");
                return 0;
        }
        if (instance->own_placement && !(instance->settings.force & GUARD_UNIT_SETTINGS) &&
            !(startswith(instance->own_placement, "Allowed") && (instance->settings.force & GUARD_CPUSET))) {
                service->policy_withheld = true;
                service->state = service->n_off_target > 0 ? SERVICE_CONFLICT : SERVICE_REFUSED;
                reason_set(&service->reason, "unit-settings", "%s has its own %s=%s (force = unit-settings overrides)",
                           instance->unit, instance->own_placement,
                           service->n_off_target > 0 ? ", and runs outside the rule's CPUs" : "");
                return 0;
        }
        if (has_no_effect(world, service)) {
                service->state = SERVICE_NO_EFFECT;
                service->reason.code = "no-effect";
                APPEND(service->reason.text, ", which is the whole machine");
        } else if (crew->threads.n == 0) {
                service->state = SERVICE_WAITING;
                APPEND(service->reason.text, "; no %s matches at the moment",
                       instance->members.n > 0 ? "thread" : "process");
        }
        return crew->threads.n > 0;
}

static int plan_service(const Planner *planner, ServicePlan *service, bool newcomers) {
        _cleanup_(crew_done) Crew crew = { service, unpack(service->choice.cpus) };
        int r;

        service->n_threads = service->n_pinned = service->n_off_target = 0;
        r = crew_gather(&crew);
        if (r < 0 || is_there_already(&crew) == newcomers)
                return r;
        r = check_applies(planner->world, &crew);
        if (r <= 0 || (newcomers && !admit(planner, &crew)))
                return MIN(r, 0);

        service->admitted = true;
        if (!set_within(planner->world->roster.unpinned, crew.cpus)) {
                double use = cpu_use(&crew) / set_count(crew.cpus);

                SET_FOREACH(cpu, &crew.cpus)
                        planner->demand[cpu] += use;
        }
        return move_threads(planner, &crew) ?: conclude(planner, &crew);
}

static int release_threads(const World *world, Plan *plan) {
        FOREACH(slot, world->state.members.all) {
                Member *member = *slot;

                FOREACH(task, member->tasks) {
                        const Instance *instance = task->ownership == TASK_OURS ? task_instance(member, task) : NULL;
                        const PackedSet *original = task->original ?: member->claim ? member->claim->original : NULL;

                        if (task->ownership == TASK_OURS && original && (!instance || instance->settings.ignore) &&
                            add_move(plan, member, task, NULL, original) < 0)
                                return -ENOMEM;
                }
        }
        return 0;
}

int plan_services(const World *world, Plan *plan) {
        _cleanup_free_ double *demand = calloc(world->host.topology.n_cpus, sizeof(double));
        _cleanup_free_ unsigned *n_spread = calloc(world->host.topology.n_cpus, sizeof(unsigned));
        Planner planner = { world, plan, demand, n_spread };
        int r = demand && n_spread ? 0 : -ENOMEM;

        /* Those that are in place come first: a guard stops a move, and never undoes one. */
        for (int newcomers = false; newcomers <= true; newcomers++)
                FOREACH(service, plan->services)
                        r = r ?: plan_service(&planner, service, newcomers);
        return r ?: release_threads(world, plan);
}
