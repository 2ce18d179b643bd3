/* SPDX-License-Identifier: MIT */
/* Gives every unit a place without regard to load: evenly over its device's cores, within each
 * CPU's vectors, and wherever it already is if that will do.
 *
 * This goes in tiers. The first is the device's own CPUs; units that find no vector there try the
 * next best CPUs, and so on. In each tier, all devices keep what they can before any places anything
 * new, so a newcomer never pushes out what is settled. */

#include "plan/cpus.h"
#include "plan/irqs.h"

typedef struct Share {
        unsigned on_cpu, on_core, on_cache; /* the device's queues */
        unsigned threads;                   /* of the core, within the tier */
} Share;

/* One device's way through the tiers. */
typedef struct DeviceSpread {
        DevicePlan *device;
        Unit *first, *end;
        Set tier, tried;
        bool overflow; /* past the first tier */
        bool settled;  /* its CPUs and queues are those of the last plan */
} DeviceSpread;

/* What an even spread of one device over one tier comes to. */
typedef struct Quota {
        Share *shares;
        unsigned per_core, spare; /* `spare` cores take one more */
        unsigned most_per_core;
        bool cpu_each;
} Quota;

#define UNITS_FOREACH(unit, spread) for (Unit *unit = (spread)->first; unit < (spread)->end; unit++)

static void quota_count(Quota *quota, const Topology *topology, int cpu) {
        Share *core = &quota->shares[topology->cpus[cpu].core];

        if (core->on_core++ >= quota->per_core && quota->spare > 0)
                quota->spare--;
        quota->shares[cpu].on_cpu++;
        quota->shares[topology->cpus[cpu].cache].on_cache++;
}

static Quota quota_begin(const Placer *placer, const DeviceSpread *spread, Share *shares) {
        const Topology *topology = placer->topology;
        unsigned n_queues = 0, n_cores = 0, n_cpus = 0;
        Quota quota;

        memset(shares, 0, topology->n_cpus * sizeof(Share));
        SET_FOREACH(cpu, &spread->tier) {
                n_cores += shares[topology->cpus[cpu].core].threads++ == 0;
                n_cpus++;
        }
        UNITS_FOREACH(unit, spread)
        n_queues += unit->narrow && (!unit->placed || set_has(&spread->tier, unit->cpu));

        n_cores = MAX(n_cores, 1U);
        quota = (Quota){ shares, n_queues / n_cores, n_queues % n_cores, DIV_ROUND_UP(n_queues, n_cores),
                         n_queues <= n_cpus };
        UNITS_FOREACH(unit, spread)
        if (unit->narrow && unit->placed && set_has(&spread->tier, unit->cpu))
                quota_count(&quota, topology, unit->cpu);
        return quota;
}

static bool quota_admits(const Quota *quota, const Topology *topology, int cpu) {
        const Share *core = &quota->shares[topology->cpus[cpu].core];
        unsigned most_per_cpu = quota->cpu_each ? 1 : DIV_ROUND_UP(quota->most_per_core, MAX(core->threads, 1U));

        return core->on_core < quota->per_core + (quota->spare > 0) && quota->shares[cpu].on_cpu < most_per_cpu;
}

/* Compares two CPUs as homes for one more of the device's queues. */
static int compare_homes(const Placer *placer, const Quota *quota, int a, int b) {
        const Cpu *x = &placer->topology->cpus[a], *y = &placer->topology->cpus[b];
        const Share *shares = quota->shares;
        const CpuTally *all = placer->cpus;

        return COMPARE(shares[a].on_cpu > 0, shares[b].on_cpu > 0)
                ?: COMPARE(shares[x->core].on_core, shares[y->core].on_core)
                ?: (x->core == y->core ? COMPARE(shares[a].on_cpu, shares[b].on_cpu) : 0)
                ?: COMPARE((int) (all[a].load * 4), (int) (all[b].load * 4))
                ?: COMPARE(all[x->core].core_queues, all[y->core].core_queues)
                ?: COMPARE(x->slow, y->slow)
                ?: COMPARE(shares[x->cache].on_cache, shares[y->cache].on_cache)
                ?: COMPARE(all[a].queues, all[b].queues);
}

static IrqReason reason_for(const Placer *placer, const DeviceSpread *spread, const Unit *unit, int cpu) {
        if (!spread->overflow && !set_has(&spread->tier, cpu))
                return REASON_SPILLED;
        if (spread->overflow)
                return REASON_OVERFLOW;
        if (world_record(placer->world, unit->irqs[0])->balanced_at > 0 &&
            packed_single(world_record(placer->world, unit->irqs[0])->placed) == cpu)
                return REASON_BALANCED;
        return unit->narrow ? REASON_QUEUE : REASON_INSIDE;
}

/* The one CPU that we last left the unit on, or -1. */
static int last_cpu(const Placer *placer, const Unit *unit) {
        const IrqRecord *record = world_record(placer->world, unit->irqs[0]);

        return record->foreign ? -1 : packed_single(record->placed);
}

static bool upset_by_event(const Placer *placer, const Unit *unit) {
        for (unsigned i = 0; i < unit->n_irqs; i++)
                if (world_record(placer->world, unit->irqs[i])->change == CHANGE_BY_EVENT)
                        return true;
        return false;
}

static int keep_queues(Placer *placer, const DeviceSpread *spread, Share *shares) {
        Quota quota;

        /* What we placed stays, even or not: load may have been the reason. */
        UNITS_FOREACH(unit, spread) {
                int cpu = unit->narrow && !unit->placed && spread->settled && !upset_by_event(placer, unit)
                                  ? last_cpu(placer, unit)
                                  : -1;

                if ((set_has(&spread->tier, cpu) || (!spread->overflow && packed_has(spread->device->spill, cpu))) &&
                    placer_has_room(placer, unit, cpu) &&
                    placer_assign(placer, unit, cpu, reason_for(placer, spread, unit, cpu)) < 0)
                        return -ENOMEM;
        }

        quota = quota_begin(placer, spread, shares);
        for (int going_back = false; going_back <= true; going_back++)
                UNITS_FOREACH(unit, spread) {
                        if (!unit->narrow || unit->placed)
                                continue;

                        int cpu = going_back ? last_cpu(placer, unit) : packed_single(unit->irqs[0]->affinity);
                        if (!set_has(&spread->tier, cpu) || !placer_has_room(placer, unit, cpu) ||
                            !quota_admits(&quota, placer->topology, cpu))
                                continue;
                        if (placer_assign(placer, unit, cpu, reason_for(placer, spread, unit, cpu)) < 0)
                                return -ENOMEM;
                        quota_count(&quota, placer->topology, cpu);
                }
        return 0;
}

static int place_queues(Placer *placer, const DeviceSpread *spread, Share *shares) {
        Quota quota = quota_begin(placer, spread, shares);

        UNITS_FOREACH(unit, spread) {
                int best = -1;

                if (!unit->narrow || unit->placed)
                        continue;
                SET_FOREACH(cpu, &spread->tier)
                        if (placer_has_room(placer, unit, cpu) &&
                            (best < 0 || compare_homes(placer, &quota, cpu, best) < 0))
                                best = cpu;
                if (best < 0)
                        continue;
                if (placer_assign(placer, unit, best, reason_for(placer, spread, unit, best)) < 0)
                        return -ENOMEM;
                quota_count(&quota, placer->topology, best);
        }
        return 0;
}

/* The kernel serves a mask from its CPU with the most free vectors; so the tally assumes. */
static int place_mask(Placer *placer, const DeviceSpread *spread, Unit *unit, const PackedSet *mask) {
        IrqPlan *plan = plan_of_irq(placer->plan, placer->world, unit->irqs[0]);
        bool stays = packed_equal(mask, unit->irqs[0]->affinity);
        int best = -1;

        for (int cpu = packed_next(mask, -1); cpu >= 0; cpu = packed_next(mask, cpu))
                if (set_has(&placer->topology->online, cpu) && placer_has_room(placer, unit, cpu) &&
                    (best < 0 || placer->cpus[cpu].vectors < placer->cpus[best].vectors))
                        best = cpu;
        if (best < 0)
                return 0;

        placer->cpus[best].vectors++;
        unit->placed = true;
        unit->cpu = best;
        plan->reason = reason_for(placer, spread, unit, best);
        return stays ? 0 : packed_copy(&plan->move_to, mask);
}

static int keep_masks(Placer *placer, const DeviceSpread *spread, Share *shares) {
        const Settings *settings = &world_match(placer->world, spread->device->device)->settings;
        Set allowed = set_or(spread->tier, spread->overflow ? (Set){} : unpack(spread->device->spill));

        UNITS_FOREACH(unit, spread) {
                if (unit->narrow || unit->placed)
                        continue;

                const IrqRecord *record = world_record(placer->world, unit->irqs[0]);
                bool correct = record->change == CHANGE_FOREIGN && settings->drift == DRIFT_CORRECT;
                const PackedSet *mask = correct ? record->placed : unit->irqs[0]->affinity;

                if (packed_within(mask, &allowed) && place_mask(placer, spread, unit, mask) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int place_masks(Placer *placer, const DeviceSpread *spread, Share *shares) {
        _cleanup_free_ PackedSet *tier = NULL;

        UNITS_FOREACH(unit, spread)
        if (!unit->narrow && !unit->placed &&
            ((!tier && packed_store(&tier, spread->tier) < 0) || place_mask(placer, spread, unit, tier) < 0))
                return -ENOMEM;
        return 0;
}

/* Returns whether the device has units left, and CPUs left to try. */
static bool next_tier(const Placer *placer, DeviceSpread *spread) {
        const Choice *choice = &spread->device->choice;
        bool left = false;

        UNITS_FOREACH(unit, spread)
        left |= !unit->placed;
        if (!left)
                return false;

        spread->tried = set_or(spread->tried, spread->tier);
        spread->overflow = true;
        if (!choice->hard) {
                spread->tier =
                        cpus_widen(placer->topology, topology_nodes_of_cpus(placer->topology, unpack(choice->cpus)),
                                   spread->tried, cpus_usable(placer->world, placer->plan, true, choice));
                if (!set_empty(spread->tier))
                        return true;
        }
        UNITS_FOREACH(unit, spread)
        for (unsigned i = 0; i < unit->n_irqs && !unit->placed; i++)
                plan_of_irq(placer->plan, placer->world, unit->irqs[i])->reason = REASON_NO_VECTORS;
        return false;
}

int spread_units(Placer *placer) {
        static int (*const steps[])(Placer *, const DeviceSpread *, Share *) = { keep_queues, place_queues, keep_masks,
                                                                                 place_masks };
        _cleanup_free_ DeviceSpread *spreads = calloc(placer->plan->devices.n + 1, sizeof(DeviceSpread));
        _cleanup_free_ Share *shares = calloc(placer->topology->n_cpus, sizeof(Share));
        size_t n = 0;

        if (!spreads || !shares)
                return -ENOMEM;
        FOREACH(unit, placer->units) {
                DevicePlan *device = unit->device;

                if (n == 0 || spreads[n - 1].device != device) {
                        const DeviceRecord *record = records_device(&placer->world->state.records, device->device->id);

                        spreads[n++] = (DeviceSpread){ device, unit, .tier = unpack(device->choice.cpus),
                                                       .settled = record->n_queues == device->n_queues &&
                                                                  packed_equal(record->cpus, device->choice.cpus) };
                }
                spreads[n - 1].end = unit + 1;
        }

        while (n > 0) {
                size_t left = 0;

                FOREACH_ARRAY(step, steps)
                        for (size_t i = 0; i < n; i++)
                                if ((*step)(placer, &spreads[i], shares) < 0)
                                        return -ENOMEM;
                for (size_t i = 0; i < n; i++)
                        if (next_tier(placer, &spreads[i]))
                                spreads[left++] = spreads[i];
                n = left;
        }
        return 0;
}
