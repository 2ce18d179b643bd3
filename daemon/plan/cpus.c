/* SPDX-License-Identifier: MIT */
#include "plan/cpus.h"

typedef struct CoreUse {
        unsigned n_rules; /* that have picked it with `cores` */
        const Rule *device_rule;
} CoreUse;

typedef struct Chooser {
        const World *world;
        Plan *plan;
        CoreUse *cores;
} Chooser;

typedef struct Request {
        const Settings *settings;
        const Target *target;
        bool for_irqs;
        bool tentative; /* it takes nothing away from others */
        int node;       /* the device's */
        Set previous;   /* stay there if `cores` leaves a choice */
} Request;

#define exclude(list, n, set, ...) ((list)[n].cpus = (set), reason_set(&(list)[n].why, __VA_ARGS__), (n)++)

size_t cpus_exclusions(const World *world, bool for_irqs, bool hard, Exclusion ret[static EXCLUSIONS_MAX]) {
        const Isolation *isolation = &world->host.isolation;
        const Irqbalance *irqbalance = &world->irqbalance.in_force;
        size_t n = 0;

        if (for_irqs && world->rules.bans_cpus)
                exclude(ret, n, world->rules.banned_cpus, "banned", "banned-cpus (%s)",
                        ORIGIN(&world->rules.ban_origin));
        if (for_irqs && irqbalance->bans_cpus)
                exclude(ret, n, irqbalance->banned_cpus, "banned", "banned by irqbalance's settings (%s)",
                        irqbalance->cpus_origin);
        if (hard)
                return n;

        exclude(ret, n, isolation->partitions, "partition", "in an isolated cpuset partition");
        if (!for_irqs)
                exclude(ret, n, isolation->unscheduled, "isolated", "isolated from the scheduler by isolcpus=");
        else if (!irqbalance->bans_cpus) {
                exclude(ret, n, isolation->isolcpus, "isolated", "isolated by isolcpus=");
                exclude(ret, n, isolation->nohz_full, "isolated", "in nohz_full=");
                exclude(ret, n, isolation->outside_default, "isolated", "outside /proc/irq/default_smp_affinity");
        }
        return n;
}

Set cpus_usable(const World *world, const Plan *plan, bool for_irqs, const Choice *choice) {
        Exclusion exclusions[EXCLUSIONS_MAX];
        Set usable = world->host.topology.online;

        for (size_t i = cpus_exclusions(world, for_irqs, choice->hard, exclusions); i-- > 0;)
                usable = set_minus(usable, exclusions[i].cpus);
        FOREACH(reservation, plan->reservations)
                if (reservation->rule != choice->owner)
                        usable = set_minus(usable, unpack(reservation->cpus));
        return usable;
}

Set cpus_widen(const Topology *topology, Set nodes, Set tried, Set usable) {
        Set left = set_minus(usable, tried), home = topology_cpus_of_nodes(topology, nodes), next;

        next = set_and(home, left);
        if (set_empty(next))
                next = set_and(topology_sockets_of(topology, home), left);
        if (set_empty(next))
                next = set_and(topology_cpus_of_nodes(
                                       topology,
                                       topology_nearest_nodes(topology, nodes, topology_nodes_of_cpus(topology, left))),
                               left);
        return set_empty(next) ? left : next;
}

/* Lower is better. */
static uint64_t rank_core(const Chooser *chooser, const Request *request, const Rule *rule, int cpu) {
        const Cpu *about = &chooser->world->host.topology.cpus[cpu];
        const CoreUse *use = &chooser->cores[about->core];
        bool shared_with_own_rule = request->for_irqs && use->device_rule == rule;

        return (uint64_t) !set_has(&request->previous, cpu) << 40 | (uint64_t) !shared_with_own_rule << 39 |
               (uint64_t) use->n_rules << 1 | about->slow;
}

static Set pick_cores_of_node(const Chooser *chooser, const Request *request, Set left, Choice *choice) {
        const Topology *topology = &chooser->world->host.topology;
        const Rule *rule = settings_source(request->settings, KEY_CORES);
        Set picked = {};

        for (int n = (int) request->settings->cores; n > 0; n--) {
                int best = -1;

                SET_FOREACH(cpu, &left)
                        if (best < 0 ||
                            rank_core(chooser, request, rule, cpu) < rank_core(chooser, request, rule, best))
                                best = cpu;
                if (best < 0) {
                        choice->shortage = "there are fewer usable cores than 'cores' asks for";
                        break;
                }

                Set core = set_and(topology_cores_of(topology, set_of(best)), left);
                CoreUse *use = &chooser->cores[topology->cpus[best].core];
                picked = set_or(picked, core);
                left = set_minus(left, core);
                if (request->tentative)
                        continue;
                if (choice->owner && !request->for_irqs && use->n_rules > 0)
                        choice->shortage = "there are too few cores for each instance to have its own";
                use->n_rules += !request->for_irqs || use->device_rule != rule;
                if (request->for_irqs)
                        use->device_rule = rule;
        }
        return picked;
}

static Set narrow(const Chooser *chooser, const Request *request, Set cpus, Choice *choice) {
        const Topology *topology = &chooser->world->host.topology;

        if (settings_has(request->settings, KEY_CORES)) {
                Set picked = {};

                FOREACH(node, topology->nodes)
                        if (set_overlaps(node->cpus, cpus))
                                picked = set_or(picked, pick_cores_of_node(chooser, request, set_and(node->cpus, cpus),
                                                                           choice));
                if (!set_empty(picked))
                        cpus = picked;
        }
        if (request->settings->no_smt) {
                Set cores = {};

                SET_FOREACH(cpu, &cpus) {
                        if (set_has(&cores, topology->cpus[cpu].core))
                                set_remove(&cpus, cpu);
                        set_add(&cores, topology->cpus[cpu].core);
                }
        }
        return cpus;
}

/* Returns the nodes that were asked for, if any. */
static Set find_region(const Topology *topology, const Request *request, Set *ret, Reason *why) {
        const Target *target = request->target;
        Set nodes = target->has_nodes ? unpack(target->nodes) : target->has_cpus ? (Set){} : set_of(request->node);
        const char *s = plural(set_count(nodes));

        *ret = set_empty(nodes) && !target->has_nodes ? topology->possible : topology_cpus_of_nodes(topology, nodes);
        if (target->has_nodes && target->via[0])
                reason_set(why, "near", "near %s, on node%s %.60s", target->via, s, SET_LIST(nodes));
        else if (target->has_nodes)
                reason_set(why, "cpunodebind", "bound to node%s %.60s", s, SET_LIST(nodes));
        else if (!set_empty(nodes))
                reason_set(why, "node", "on node %d%s", request->node,
                           settings_has(request->settings, KEY_NODE) ? ", as its rule says" : "");
        else if (request->for_irqs)
                reason_set(why, "no-node", "%s",
                           topology->nodes.n > 1 ? "on no known node, so any usable CPU will do" : "on the only node");
        else
                reason_set(why, "anywhere", "on any usable CPU");

        if (request->settings->scope == SCOPE_SOCKET && !set_empty(nodes)) {
                *ret = topology_sockets_of(topology, *ret);
                APPEND(why->text, " and the rest of the socket");
        }
        if (target->has_cpus && target->has_nodes && set_overlaps(*ret, unpack(target->cpus))) {
                *ret = set_and(*ret, unpack(target->cpus));
                APPEND(why->text, ", within physcpubind");
        } else if (target->has_cpus) {
                *ret = unpack(target->cpus);
                reason_set(why, "physcpubind", "bound to CPU%s %.100s", plural(set_count(*ret)), SET_LIST(*ret));
        }
        return nodes;
}

static int reserve(const Chooser *chooser, const Request *request, const Choice *choice, Set cpus) {
        Reservation *reservation = NULL;

        FOREACH(known, chooser->plan->reservations)
                if (known->rule == choice->owner)
                        reservation = known;
        if (!reservation && !(reservation = vector_push(&chooser->plan->reservations)))
                return -ENOMEM;
        /* smt = no wants the siblings idle, not lent out. */
        if (request->settings->no_smt)
                cpus = topology_cores_of(&chooser->world->host.topology, cpus);
        reservation->rule = choice->owner;
        return packed_store(&reservation->cpus, set_or(unpack(reservation->cpus), cpus));
}

static int choose(const Chooser *chooser, const Request *request, Choice *choice) {
        const Topology *topology = &chooser->world->host.topology;
        Set region, nodes, usable, cpus;

        if (request->settings->ignore) {
                reason_set(&choice->reason, "ignored", "ignored by its rule (%s)",
                           ORIGIN(settings_origin(request->settings, KEY_IGNORE)));
                return 0;
        }
        if (request->target->unresolved.code) {
                choice->reason = request->target->unresolved;
                return 0;
        }

        choice->hard = request->target->has_cpus;
        if (request->settings->exclusive)
                choice->owner = settings_source(request->settings, KEY_EXCLUSIVE);
        nodes = find_region(topology, request, &region, &choice->reason);
        usable = cpus_usable(chooser->world, chooser->plan, request->for_irqs, choice);
        cpus = set_and(region, usable);
        if (packed_store(&choice->region, set_and(region, topology->present)) < 0)
                return -ENOMEM;

        /* An interrupt has to be served somewhere. A service is better left where it is than sent
         * to a node that nobody asked for, unless its node has no CPUs at all. */
        if (set_empty(cpus) && !choice->hard &&
            (request->for_irqs || (set_empty(region) && set_overlaps(nodes, topology->node_ids)))) {
                cpus = cpus_widen(topology, nodes, region, usable);
                choice->reason.code = "nearest";
                if (!set_empty(cpus))
                        APPEND(choice->reason.text, ", which has no usable CPU; the nearest are on node %.60s",
                               SET_LIST(topology_nodes_of_cpus(topology, cpus)));
        }
        if (set_empty(cpus)) {
                choice->reason.code = "no-usable-cpu";
                APPEND(choice->reason.text, ", but no CPU there is usable, so nothing is moved");
                return 0;
        }

        cpus = narrow(chooser, request, cpus, choice);
        if (choice->owner && !request->tentative && reserve(chooser, request, choice, cpus) < 0)
                return -ENOMEM;
        return packed_store(&choice->cpus, cpus);
}

static bool is_passed_through(const Device *device) {
        static const char *const drivers[] = { "*vfio*", "uio*", "*_uio" };

        FOREACH_ARRAY(driver, drivers)
                if (glob_matches(*driver, device->driver ?: device->irqs.items[0]->name))
                        return true;
        return false;
}

static int choose_for_device(const Chooser *chooser, DevicePlan *plan, bool exclusive) {
        const DeviceMatch *match = world_match(chooser->world, plan->device);
        const DeviceRecord *record = records_device(&chooser->world->state.records, plan->device->id);

        if (match->settings.exclusive != exclusive)
                return 0;
        if (!settings_rule(&match->settings) && is_passed_through(plan->device)) {
                reason_set(&plan->choice.reason, "passthrough",
                           "a guest or a user-space driver has it, and no rule names it");
                return 0;
        }
        return choose(chooser,
                      &(Request){ &match->settings, &match->target, true, false, plan->node, unpack(record->cpus) },
                      &plan->choice);
}

static int choose_for_service(const Chooser *chooser, ServicePlan *plan, bool exclusive) {
        const Instance *instance = plan->instance;
        Request request = { &instance->settings, &instance->target, false, plan->standby || instance->overridden, -1 };

        if (instance->settings.exclusive != exclusive)
                return 0;
        if (settings_has(&instance->settings, KEY_CORES))
                FOREACH(member, instance->members)
                        FOREACH(task, (*member)->tasks)
                                if (task->ownership == TASK_OURS && task_instance(*member, task) == instance)
                                        request.previous = set_or(request.previous, unpack(task->affinity));
        return choose(chooser, &request, &plan->choice);
}

int plan_cpus(const World *world, Plan *plan) {
        _cleanup_free_ CoreUse *cores = calloc(world->host.topology.n_cpus, sizeof(CoreUse));
        Chooser chooser = { world, plan, cores };
        int r = cores ? 0 : -ENOMEM;

        /* Exclusive rules first, so that the others see what is left. */
        for (int exclusive = true; exclusive >= false; exclusive--) {
                FOREACH(device, plan->devices)
                        r = r ?: choose_for_device(&chooser, device, exclusive);
                FOREACH(service, plan->services)
                        r = r ?: choose_for_service(&chooser, service, exclusive);
        }
        return r;
}
