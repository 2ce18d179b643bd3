/* SPDX-License-Identifier: MIT */
/* The periodic check for what raises no event. On a quiet host it reads /proc/stat and a handful of
 * small files, and the planner does not run. */

#include "host/interrupts.h"
#include "manager.h"
#include "plan/irqs.h"

/* Silent interrupts checked in each interval: this many, or a 64th of them if that is more. */
#define SWEEP_MIN 32
#define SWEEP_INTERVALS 64
#define CONFIRMATION_TRIES 3
/* Below this share of a CPU, or this many interrupts a second, there is nothing to balance. */
#define QUIET_SHARE 0.02F
#define QUIET_RATE 10000

/* Without interrupt remapping, a move takes effect with the next interrupt. If no vector is free
 * then, the old mask comes back, and nobody is told. A script that puts the old mask back looks the
 * same, so the CPU must also be crowded enough for that to be likely. */
static void note_late_refusal(World *world, const Irq *irq, const IrqRecord *record) {
        int cpu = packed_single(record->placed), n_there = 0;

        if (!record->replaced || record->corrections > 0 || !packed_equal(record->replaced, irq->affinity))
                return;
        FOREACH(other, world->host.inventory.irqs)
                n_there += irq_serving_cpu(&world->host.topology, other) == cpu;
        if (n_there >= VECTOR_BUDGET / 2)
                records_mark_full(&world->state.records, set_of(cpu), now());
}

static bool check_affinity(World *world, Irq *irq) {
        const IrqRecord *record = world_record(world, irq);
        int r = irq_refresh_affinity(world->host.kernel, irq);

        if (r == AFFINITY_GONE && irq->affinity)
                world->stale |= STALE_DEVICES;
        if (r != AFFINITY_CHANGED)
                return false;
        irq_refresh_effective(world->host.kernel, irq);
        note_late_refusal(world, irq, record);
        return true;
}

static void check_effective(const World *world, Irq *irq, bool swept) {
        IrqRecord *record = world_record(world, irq);

        if (irq->effective < 0 || packed_has(irq->affinity, irq->effective) ||
            (record->unconfirmed >= CONFIRMATION_TRIES && !swept))
                return;
        irq_refresh_effective(world->host.kernel, irq);
        record->unconfirmed = packed_has(irq->affinity, irq->effective) ? 0 : record->unconfirmed + 1;
        if (record->unconfirmed == 0)
                free(TAKE_PTR(record->replaced));
}

static bool inspect_irqs(Manager *manager) {
        World *world = &manager->world;
        const Inventory *inventory = &world->host.inventory;
        size_t n = inventory->irqs.n, n_swept = MIN(MAX((size_t) SWEEP_MIN, n / SWEEP_INTERVALS), DIV_ROUND_UP(n, 2)),
               n_known_firing = 0, n_firing = 0;
        bool wanted = false;

        for (size_t i = 0; i < n; i++) {
                Irq *irq = &inventory->irqs.items[i];
                const IrqRecord *record = world_record(world, irq);
                IrqLoad load = load_of_irq(&world->host.load, irq->number);
                bool swept = (i + n - manager->sweep % n) % n < n_swept;
                bool fired = load.rate > 0;

                n_known_firing += fired;
                wanted |= load.rate > QUIET_RATE || record->corrections > 0;
                /* A driver has opened its device out of our hearing, in another network namespace. */
                if ((fired && isempty(irq->name)) || (swept && irq_renamed(world->host.kernel, irq) > 0))
                        world->stale |= STALE_DEVICES;
                if (record_mobility(record, irq) != MOBILITY_MOVABLE)
                        continue;

                if (fired || swept || record->corrections > 0)
                        wanted |= check_affinity(world, irq);
                if (fired)
                        check_effective(world, irq, swept);
                /* Often enough that no 32-bit count wraps twice. */
                if (swept)
                        records_count_served(&world->state.records, &world->host, irq,
                                             world_match(world, irq->device)->node, load.count);
        }
        manager->sweep = n > 0 ? (manager->sweep + n_swept) % n : 0;

        FOREACH(load, world->host.load.irqs)
                n_firing += load->rate > 0;
        if (n_firing > n_known_firing)
                world->stale |= STALE_DEVICES;
        return wanted;
}

int inspect_all_irqs(Manager *manager) {
        World *world = &manager->world;
        bool changed = false;

        FOREACH(irq, world->host.inventory.irqs) {
                if (record_mobility(world_record(world, irq), irq) != MOBILITY_MOVABLE)
                        continue;
                changed |= check_affinity(world, irq);
                if (kernel_is_live(world->host.kernel) && !packed_has(irq->affinity, irq->effective))
                        irq_refresh_effective(world->host.kernel, irq);
        }
        if (changed)
                records_observe(&world->state.records, &world->host.inventory, now(), world_interval(world));
        return changed || world->stale;
}

/* Descendants get our CPUs without a write, so nothing else would have them stored. Those in a
 * claimed cgroup need no record. */
static void note_descendants(Manager *manager) {
        State *state = &manager->world.state;
        uint64_t digest = 0;

        FOREACH(member, state->members.all)
                if ((*member)->claim && !(*member)->claim->cgroup)
                        digest = digest * 31 + (uint64_t) (*member)->stat.id;
        state->changed |= digest != manager->members_digest;
        manager->members_digest = digest;
}

int inspect_host(Manager *manager) {
        World *world = &manager->world;
        Host *host = &world->host;
        bool wanted = manager->unsettled;
        Isolation isolation;
        int r = load_sample(&host->load, host->kernel, now())
                        ?: isolation_read(host->kernel, &host->topology, &isolation);

        if (r < 0) {
                world->stale |= STALE_ISOLATION;
                return r;
        }

        r = topology_changed(&host->topology, host->kernel);
        if (r < 0)
                return r;
        if (r > 0) {
                world->stale |= STALE_TOPOLOGY;
                records_touch(&world->state.records, NULL, now() + USEC_PER_SEC);
        }
        if (memcmp(&isolation, &host->isolation, sizeof(isolation)) != 0)
                world->stale |= STALE_ISOLATION;
        if (inventory_changed(&host->inventory, host->kernel))
                world->stale |= STALE_DEVICES;
        wanted |= inspect_irqs(manager);
        if (world->stale && manager->cause == CAUSE_DRIFT)
                manager->cause = CAUSE_EVENT;

        if (watch_misses_files(&manager->watch) &&
            (kernel_exists(host->kernel, "etc/default") || kernel_exists(host->kernel, "etc/sysconfig")))
                world->stale |= STALE_IRQBALANCE;
        if (world->rules.devices.n + world->roster.services.n > 0)
                world->stale |= STALE_SELECTORS;
        if (world->roster.services.n + world->state.members.all.n > 0) {
                world->stale |= STALE_PROCESSES;
                manager->news = true;
                note_descendants(manager);
        }

        FOREACH(cpu, host->load.cpus)
                wanted |= cpu->share >= QUIET_SHARE;
        manager->new_sample = wanted || world->stale;
        return manager->new_sample;
}
