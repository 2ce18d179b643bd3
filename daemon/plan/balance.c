/* SPDX-License-Identifier: MIT */
/* Parts busy interrupts that share a core.
 *
 * The kernel tells how much time a CPU spends on interrupts, but not on which. Counts are a poor
 * guide: under NAPI a saturated queue hardly interrupts at all. So a CPU's time is shared out by the
 * logarithm of the rates, which takes every active queue seriously. The heaviest unit of a core stays
 * and the others leave, because a wrong estimate then costs one needless move, not a hot spot that
 * wanders. The next sample shows each one's true weight. */

#include <math.h>

#include "plan/cpus.h"
#include "plan/irqs.h"

#define SECONDS_PER_INTERRUPT 1e-6F /* the least that one costs, where ticks miss the time */
#define BUSY 0.02F                  /* of a CPU */
#define SIBLING_WEIGHT 0.5F         /* how much an SMT sibling's load hurts */
#define SLOW_WEIGHT 1.5F            /* how much longer work takes on an efficiency core */
#define CLEAR_GAIN 0.8F             /* the pressure after a move, as a share of that before */
#define SATURATED 0.85F
#define CALM 0.6F
#define CHANGED_RATE 0.5F /* by this share, a change is a change */
#define CHANGED_LOAD 0.3F
#define NOISE 0.1F /* of a CPU */

/* In load samples. */
#define LASTING 3
#define REST_AFTER_MOVE 6
#define NO_RETURN_FOR 60

static float weight(const Placer *placer, const Irq *irq) {
        float rate = load_of_irq(&placer->world->host.load, irq->number).rate;

        return rate > 1 ? log2f(rate) : 0;
}

static int estimate_loads(Placer *placer) {
        const World *world = placer->world;
        _cleanup_free_ float *weights = calloc(placer->topology->n_cpus, sizeof(float));

        if (!weights)
                return -ENOMEM;
        FOREACH(irq, world->host.inventory.irqs) {
                int cpu = weight(placer, irq) > 0 && irq->mobility != MOBILITY_PER_CPU
                                  ? irq_serving_cpu(placer->topology, irq)
                                  : -1;

                if (cpu >= 0) {
                        weights[cpu] += weight(placer, irq);
                        placer->cpus[cpu].load +=
                                load_of_irq(&world->host.load, irq->number).rate * SECONDS_PER_INTERRUPT;
                }
        }
        SET_FOREACH(cpu, &placer->topology->online)
                placer->cpus[cpu].load = MAX(MIN(placer->cpus[cpu].load, 1), load_of_cpu(&world->host.load, cpu));
        FOREACH(irq, world->host.inventory.irqs) {
                int cpu = weight(placer, irq) > 0 && irq->mobility != MOBILITY_PER_CPU
                                  ? irq_serving_cpu(placer->topology, irq)
                                  : -1;

                if (cpu >= 0)
                        plan_of_irq(placer->plan, world, irq)->load =
                                placer->cpus[cpu].load * weight(placer, irq) / weights[cpu];
        }
        return 0;
}

static float unit_load(const Placer *placer, const Unit *unit) {
        float load = 0;

        for (unsigned i = 0; i < unit->n_irqs; i++)
                load += plan_of_irq(placer->plan, placer->world, unit->irqs[i])->load;
        return load;
}

static bool is_saturated(const Placer *placer, const Set *home) {
        SET_FOREACH(cpu, home)
                if (load_of_cpu(&placer->world->host.load, cpu) < SATURATED)
                        return false;
        return true;
}

/* Whether the node could take back all that its devices have spilled. */
static bool is_calm(const Placer *placer, int node, const Set *home) {
        float load = 0;

        SET_FOREACH(cpu, home)
                load += placer->cpus[cpu].load;
        FOREACH(unit, placer->units)
                if (unit->device->node == node && !set_has(home, irq_serving_cpu(placer->topology, unit->irqs[0])))
                        load += unit_load(placer, unit);
        return load < CALM * (float) set_count(*home);
}

static int decide_spill(const Placer *placer, DevicePlan *device, bool new_sample) {
        const World *world = placer->world;
        const DeviceRecord *record = records_device(&world->state.records, device->device->id);
        const Node *node = topology_node(placer->topology, device->node);
        int first = packed_next(device->choice.cpus, -1);
        bool spilled = record->spilled;
        Set usable, home, others;

        if (!node || first < 0 || device->choice.hard || !packed_within(device->choice.cpus, &node->cpus) ||
            world_match(world, device->device)->settings.no_spill)
                return 0;
        if (!spilled && record->spill_streak == 0 && load_of_cpu(&world->host.load, first) < SATURATED)
                return 0;

        usable = cpus_usable(world, placer->plan, true, &device->choice);
        home = set_and(node->cpus, usable);
        device->spill_streak = record->spill_streak;
        if (new_sample && world->host.load.n_samples > 1) {
                device->spill_streak = (spilled ? is_calm(placer, node->id, &home) : is_saturated(placer, &home))
                                               ? device->spill_streak + 1
                                               : 0;
                if (device->spill_streak >= LASTING) {
                        spilled = !spilled;
                        device->spill_streak = 0;
                }
        }

        if (record->spilled && !spilled)
                FOREACH(irq, device->device->irqs)
                        plan_of_irq(placer->plan, world, *irq)->for_load = true;
        others = set_minus(topology_nodes_of_cpus(placer->topology, usable), set_of(node->id));
        others = set_and(topology_cpus_of_nodes(placer->topology,
                                                topology_nearest_nodes(placer->topology, set_of(node->id), others)),
                         usable);
        return spilled && !set_empty(others) ? packed_store(&device->spill, others) : 0;
}

int weigh_load(Placer *placer, bool new_sample) {
        int r = estimate_loads(placer);

        FOREACH(device, placer->plan->devices) {
                for (int cpu = -1; (cpu = packed_next(device->choice.cpus, cpu)) >= 0;)
                        device->load += placer->cpus[cpu].load;
                r = r ?: decide_spill(placer, device, new_sample);
        }
        return r;
}

/* A busy unit, in the running for a move. */
typedef struct Candidate {
        Unit *unit;
        float load;
        int cpu;
} Candidate;

typedef struct CoreState {
        const Candidate *heaviest;
        float movable;    /* the load of its candidates */
        float cache_load; /* at the cache's first CPU */
        bool strained;
} CoreState;

typedef struct Balancer {
        Placer *placer;
        VECTOR(Candidate) candidates;
        CoreState *cores;
} Balancer;

static void balancer_done(Balancer *balancer) {
        vector_done(&balancer->candidates);
        free(balancer->cores);
}

static float core_load(const Placer *placer, int cpu) {
        float load = placer->cpus[cpu].load;

        for (int other = placer->topology->cpus[cpu].sibling; other != cpu;
             other = placer->topology->cpus[other].sibling)
                load += placer->cpus[other].load;
        return load;
}

/* What a unit of this load would feel on the CPU, were it added there. */
static float pressure(const Placer *placer, int cpu, float load) {
        float own = placer->cpus[cpu].load;

        return (own + load + SIBLING_WEIGHT * (core_load(placer, cpu) - own)) *
               (placer->topology->cpus[cpu].slow ? SLOW_WEIGHT : 1);
}

static void shift_load(const Balancer *balancer, int cpu, float load) {
        balancer->placer->cpus[cpu].load += load;
        balancer->cores[balancer->placer->topology->cpus[cpu].cache].cache_load += load;
}

static bool moved_within(const Placer *placer, const Unit *unit, unsigned n_samples) {
        unsigned moved_at = world_record(placer->world, unit->irqs[0])->balanced_at;

        return moved_at > 0 && placer->world->host.load.n_samples < moved_at + n_samples;
}

static bool has_changed(float before, float now, float share, float noise) {
        return fabsf(now - before) > MAX(MAX(before, now) * share, noise);
}

/* One move for each change of load. If the estimate was wrong, its new neighbours leave instead. */
static bool is_resting(const Placer *placer, const Unit *unit) {
        const IrqRecord *record = world_record(placer->world, unit->irqs[0]);

        if (record->balanced_at == 0 || moved_within(placer, unit, REST_AFTER_MOVE))
                return record->balanced_at > 0;
        return !has_changed(record->balanced_rate, load_of_irq(&placer->world->host.load, unit->irqs[0]->number).rate,
                            CHANGED_RATE, 1) &&
               !has_changed(record->balanced_load, unit->device->load, CHANGED_LOAD, NOISE);
}

static int compare_candidates(const void *a, const void *b) {
        const Candidate *x = a, *y = b;

        return COMPARE(y->load, x->load) ?: COMPARE(x->unit, y->unit);
}

static int find_candidates(Balancer *balancer) {
        Placer *placer = balancer->placer;

        SET_FOREACH(cpu, &placer->topology->online)
                balancer->cores[placer->topology->cpus[cpu].cache].cache_load += placer->cpus[cpu].load;

        FOREACH(unit, placer->units) {
                float load = unit_load(placer, unit);
                int from = load >= BUSY && unit->placed ? irq_serving_cpu(placer->topology, unit->irqs[0]) : -1;
                const IrqPlan *plan = plan_of_irq(placer->plan, placer->world, unit->irqs[0]);

                if (from < 0)
                        continue;
                if (plan->move_to) {
                        shift_load(balancer, from, -load);
                        shift_load(balancer, unit->cpu, load);
                } else if (plan->reason != REASON_OVERFLOW && !is_resting(placer, unit) &&
                           vector_append(&balancer->candidates, ((Candidate){ unit, load, from })) < 0)
                        return -ENOMEM;
        }

        vector_sort(&balancer->candidates, compare_candidates);
        FOREACH(candidate, balancer->candidates) {
                CoreState *core = &balancer->cores[placer->topology->cpus[candidate->cpu].core];

                core->heaviest = core->heaviest ?: candidate;
                core->movable += candidate->load;
        }
        return 0;
}

/* Lower is better. Pressures within a BUSY of each other count as equal. */
static int compare_destinations(const Balancer *balancer, float load, int a, int b) {
        const Placer *placer = balancer->placer;
        const Cpu *x = &placer->topology->cpus[a], *y = &placer->topology->cpus[b];
        int x_cache = (int) (balancer->cores[x->cache].cache_load / BUSY);
        int y_cache = (int) (balancer->cores[y->cache].cache_load / BUSY);

        return COMPARE((int) (pressure(placer, a, load) / BUSY), (int) (pressure(placer, b, load) / BUSY))
                ?: COMPARE(x->slow, y->slow)
                ?: COMPARE(x_cache, y_cache)
                ?: COMPARE(placer->cpus[a].queues, placer->cpus[b].queues);
}

/* The candidate's own load must be off its CPU. */
static int find_destination(const Balancer *balancer, const Candidate *candidate, const PackedSet *cpus) {
        const Placer *placer = balancer->placer;
        const Cpu *all = placer->topology->cpus, *from = &all[candidate->cpu];
        const CoreState *core = &balancer->cores[from->core];
        float load = candidate->load, before = pressure(placer, candidate->cpu, load),
              others = core_load(placer, candidate->cpu);
        int left = moved_within(placer, candidate->unit, NO_RETURN_FOR)
                           ? world_record(placer->world, candidate->unit->irqs[0])->left_cpu
                           : -1;
        /* The heaviest leaves only for a faster core, or if what it shares its core with cannot. */
        bool anchored = core->heaviest == candidate && others + load - core->movable < MAX(BUSY, load / 4);
        int best = -1;

        if (anchored && !from->slow)
                return -1;
        for (int cpu = packed_next(cpus, -1); cpu >= 0; cpu = packed_next(cpus, cpu)) {
                bool faster = from->slow && !all[cpu].slow;

                if (cpu == left || (anchored && !faster) || pressure(placer, cpu, load) > before * CLEAR_GAIN ||
                    (all[cpu].core != from->core && !faster && core_load(placer, cpu) + BUSY > others) ||
                    !placer_has_room(placer, candidate->unit, cpu))
                        continue;
                if (best < 0 || compare_destinations(balancer, load, cpu, best) < 0)
                        best = cpu;
        }
        return best;
}

static int move_for_load(Placer *placer, Unit *unit, int cpu, IrqReason reason) {
        for (unsigned i = 0; i < unit->n_irqs; i++)
                plan_of_irq(placer->plan, placer->world, unit->irqs[i])->for_load = true;
        return placer_assign(placer, unit, cpu, reason);
}

/* Where each of a device's queues had a CPU to itself, keep it so: the idle one takes the vacated CPU. */
static int make_room(Placer *placer, const Unit *arrived, int vacated) {
        Unit *idle = NULL;

        if (!arrived->narrow || !packed_has(arrived->device->choice.cpus, vacated))
                return 0;
        FOREACH(unit, placer->units) {
                if (unit->device != arrived->device || unit == arrived || !unit->narrow || !unit->placed)
                        continue;
                if (unit->cpu == vacated || (unit->cpu == arrived->cpu && idle))
                        return 0;
                if (unit->cpu == arrived->cpu)
                        idle = unit;
        }
        if (!idle || unit_load(placer, idle) >= BUSY || moved_within(placer, idle, NO_RETURN_FOR) ||
            !placer_has_room(placer, idle, vacated))
                return 0;
        return move_for_load(placer, idle, vacated, REASON_MADE_ROOM);
}

static int relieve(Balancer *balancer, const Candidate *candidate) {
        Placer *placer = balancer->placer;
        const DevicePlan *device = candidate->unit->device;
        const Records *records = &placer->world->state.records;
        size_t core = placer->topology->cpus[candidate->cpu].core;
        bool lasted = core < records->strain.n && records->strain.items[core] + 1 >= LASTING;
        int cpu, r = 0;

        shift_load(balancer, candidate->cpu, -candidate->load);
        cpu = find_destination(balancer, candidate, device->choice.cpus);
        if (cpu < 0 && device->spill) {
                cpu = find_destination(balancer, candidate, device->spill);
                lasted = true; /* the saturation has */
        }
        balancer->cores[core].strained |= cpu >= 0;

        if (cpu >= 0 && lasted) {
                balancer->cores[core].movable -= candidate->load;
                r = move_for_load(placer, candidate->unit, cpu,
                                  packed_has(device->spill, cpu) ? REASON_SPILLED : REASON_BALANCED)
                            ?: make_room(placer, candidate->unit, candidate->cpu);
        } else
                cpu = candidate->cpu;
        shift_load(balancer, cpu, candidate->load);
        return r;
}

int balance_units(Placer *placer) {
        _cleanup_(balancer_done)
                Balancer balancer = { placer, .cores = calloc(placer->topology->n_cpus, sizeof(CoreState)) };
        const Records *records = &placer->world->state.records;
        int r = balancer.cores ? find_candidates(&balancer) : -ENOMEM;

        FOREACH(candidate, balancer.candidates)
                r = r ?: relieve(&balancer, candidate);

        /* One quiet sample slows the count, but does not start it over. */
        for (size_t core = 0; r >= 0 && core < (size_t) placer->topology->n_cpus; core++) {
                int before = core < records->strain.n ? records->strain.items[core] : 0;

                r = vector_append(&placer->plan->strain, !balancer.cores[core].strained ? MAX(before - 1, 0)
                                                         : before + 1 < LASTING         ? before + 1
                                                                                        : 0);
        }
        return r;
}

void plan_note_move(const Plan *plan, const World *world, const DevicePlan *device, const Irq *irq, int from,
                    IrqRecord *record) {
        const IrqPlan *move = plan_of_irq(plan, world, irq);

        record->balanced_at = move->for_load && move->reason >= REASON_BALANCED ? world->host.load.n_samples : 0;
        record->balanced_rate = load_of_irq(&world->host.load, irq->number).rate;
        record->balanced_load = device->load;
        record->left_cpu = from;
}
