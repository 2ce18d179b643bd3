/* SPDX-License-Identifier: MIT */
#include "plan/irqs.h"

bool placer_has_room(const Placer *placer, const Unit *unit, int cpu) {
        if (placer->cpus[cpu].vectors + unit->n_irqs > VECTOR_BUDGET)
                return false;
        if (!set_has(&placer->world->state.records.full_cpus, cpu))
                return true;
        /* Whoever is there already has a vector. */
        for (unsigned i = 0; i < unit->n_irqs; i++)
                if (irq_serving_cpu(placer->topology, unit->irqs[i]) != cpu)
                        return false;
        return true;
}

static void tally(Placer *placer, const Unit *unit, int sign) {
        placer->cpus[unit->cpu].vectors += sign * unit->n_irqs;
        placer->cpus[unit->cpu].queues += sign * unit->narrow;
        placer->cpus[placer->topology->cpus[unit->cpu].core].core_queues += sign * unit->narrow;
}

int placer_assign(Placer *placer, Unit *unit, int cpu, IrqReason reason) {
        if (unit->placed)
                tally(placer, unit, -1);
        unit->placed = true;
        unit->cpu = cpu;
        tally(placer, unit, 1);

        for (unsigned i = 0; i < unit->n_irqs; i++) {
                IrqPlan *plan = plan_of_irq(placer->plan, placer->world, unit->irqs[i]);

                plan->reason = reason;
                if (packed_single(unit->irqs[i]->affinity) == cpu)
                        free(TAKE_PTR(plan->move_to));
                else if (packed_store(&plan->move_to, set_of(cpu)) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static bool keeps_foreign_choice(const World *world, const Irq *irq, const Set *cpus) {
        const Settings *settings = &world_match(world, irq->device)->settings;
        const IrqRecord *record = world_record(world, irq);

        if (record->change != CHANGE_FOREIGN && !(record->change == CHANGE_NONE && record->foreign))
                return false;
        return settings->drift == DRIFT_KEEP ||
               (settings->drift != DRIFT_CORRECT && packed_within(irq->affinity, cpus));
}

/* REASON_QUEUE or REASON_INSIDE if it is ours to place; otherwise why it stays. */
static IrqReason sort_out(const World *world, const DevicePlan *device, const Irq *irq, const Set *cpus) {
        const IrqRecord *record = world_record(world, irq);
        Mobility mobility = record_mobility(record, irq);

        if (mobility != MOBILITY_MOVABLE)
                return mobility == MOBILITY_MANAGED   ? REASON_MANAGED
                       : mobility == MOBILITY_PER_CPU ? REASON_PER_CPU
                                                      : REASON_UNREADABLE;
        if (irqbalance_bans_irq(&world->irqbalance.in_force, irq))
                return REASON_BANNED;
        if (!device->choice.cpus)
                return REASON_DEVICE;
        if (world->irqbalance.in_force.flags.script && (!record->script.asked || record->script.level == LEVEL_NONE))
                return record->script.asked ? REASON_SCRIPT_BANNED : REASON_SCRIPT_PENDING;
        if (keeps_foreign_choice(world, irq, cpus))
                return REASON_FOREIGN;
        if (record->waiting && record->refusal != 0)
                return REASON_REFUSED;
        if (record->waiting && record_contested(record) && record->change == CHANGE_FOREIGN)
                return REASON_CONTESTED;
        if (record->script.level != LEVEL_DEFAULT)
                return record->script.level == LEVEL_CORE ? REASON_QUEUE : REASON_INSIDE;
        return irq->role == IRQ_QUEUE ? REASON_QUEUE : REASON_INSIDE;
}

static void tally_fixed(Placer *placer, const Irq *irq, IrqReason reason) {
        int cpu = irq_serving_cpu(placer->topology, irq);

        if (cpu < 0 || reason == REASON_PER_CPU)
                return;
        if (reason != REASON_MANAGED) {
                placer->cpus[cpu].vectors++;
                return;
        }
        /* A managed interrupt reserves a vector on every CPU that it might come to. */
        for (cpu = packed_next(irq->affinity, -1); cpu >= 0 && cpu < placer->topology->n_cpus;
             cpu = packed_next(irq->affinity, cpu))
                placer->cpus[cpu].vectors++;
}

static int compare_units(const void *a, const void *b) {
        const Unit *x = a, *y = b;
        const Irq *i = x->irqs[0], *j = y->irqs[0];

        return COMPARE(y->narrow, x->narrow) ?: COMPARE(i->queue, j->queue) ?: COMPARE(i->number, j->number);
}

static bool is_other_half(const Unit *unit, const Unit *next) {
        const Irq *a = unit->irqs[0], *b = next->irqs[0];

        return unit->n_irqs == 1 && unit->narrow && next->narrow && a->queue >= 0 && a->queue == b->queue &&
               a->direction != b->direction && a->direction != DIRECTION_BOTH && b->direction != DIRECTION_BOTH;
}

static int add_units(Placer *placer, DevicePlan *device) {
        Set cpus = unpack(device->choice.cpus), queues = {};
        size_t first = placer->units.n, kept = first;

        FOREACH(slot, device->device->irqs) {
                const Irq *irq = *slot;
                IrqReason reason = plan_of_irq(placer->plan, placer->world, irq)->reason =
                        sort_out(placer->world, device, irq, &cpus);

                if (irq->role == IRQ_QUEUE)
                        set_add(&queues, irq->queue);
                if (reason != REASON_QUEUE && reason != REASON_INSIDE)
                        tally_fixed(placer, irq, reason);
                else if (vector_append(&placer->units, ((Unit){ device, { irq }, 1, reason == REASON_QUEUE })) < 0)
                        return -ENOMEM;
        }
        device->n_queues = set_count(queues);
        if (placer->units.n == first)
                return 0;

        qsort(placer->units.items + first, placer->units.n - first, sizeof(Unit), compare_units);
        for (size_t i = first; i < placer->units.n; i++) {
                Unit *units = placer->units.items;

                if (kept > first && is_other_half(&units[kept - 1], &units[i]))
                        units[kept - 1].irqs[units[kept - 1].n_irqs++] = units[i].irqs[0];
                else
                        units[kept++] = units[i];
        }
        placer->units.n = kept;
        return 0;
}

static void placer_done(Placer *placer) {
        vector_done(&placer->units);
        free(placer->cpus);
}

int plan_irqs(const World *world, bool new_sample, Plan *plan) {
        _cleanup_(placer_done) Placer placer = { world, &world->host.topology, plan,
                                                 .cpus = calloc(world->host.topology.n_cpus, sizeof(CpuTally)) };
        int r = placer.cpus ? 0 : -ENOMEM;

        FOREACH(device, plan->devices)
                r = r ?: add_units(&placer, device);
        r = r ?: weigh_load(&placer, new_sample) ?: spread_units(&placer);
        return r < 0 || !new_sample ? r : balance_units(&placer);
}
