/* SPDX-License-Identifier: MIT */
#include "plan/irqs.h"
#include "apply/parts.h"
#include "base/log.h"
#include "host/interrupts.h"

#define BACKOFF_DOUBLINGS_MAX 12

/* What a pass did to one device. */
typedef struct Outcome {
        const DevicePlan *device;
        unsigned moved[N_CAUSES], n_moved;
        Set cpus;
        char detail[400];
        int first_refusal;
        bool newly_contested;
} Outcome;

void apply_probe_irqs(World *world) {
        FOREACH(irq, world->host.inventory.irqs) {
                IrqRecord *record = world_record(world, irq);
                int r;

                if (record->probe != PROBE_NO_ANSWER || irq->mobility == MOBILITY_PER_CPU ||
                    irq->mobility == MOBILITY_UNKNOWN)
                        continue;
                r = kernel_probe_irq(world->host.kernel, irq->number);
                if (r <= PROBE_NO_ANSWER)
                        continue;
                record->probe = r;
                world->state.records.changed = true;
        }
}

int irqs_note_originals(Applier *applier) {
        World *world = applier->world;

        if (!applier->move_irqs)
                return 0;
        FOREACH(irq, world->host.inventory.irqs) {
                IrqRecord *record = world_record(world, irq);

                /* Also of one that is well placed: by the time it needs a write, something has changed it. */
                if (!irq_reason_is_placed(plan_of_irq(applier->plan, world, irq)->reason) || record->original_saved)
                        continue;
                if (packed_copy(&record->original, irq->affinity) < 0)
                        return -ENOMEM;
                world->state.records.changed = true;
        }
        return 0;
}

static void forget_original(IrqRecord *record) {
        free(TAKE_PTR(record->original));
        record->original_saved = false;
}

static void back_off(const Applier *applier, IrqRecord *record, unsigned doublings) {
        record->retry_at =
                applier->time +
                MIN(world_interval(applier->world) << MIN(doublings, (unsigned) BACKOFF_DOUBLINGS_MAX), USEC_PER_HOUR);
}

static int write_affinity(const Kernel *kernel, Irq *irq, const PackedSet *cpus) {
        Set set = unpack(cpus);
        int r = kernel_set_irq_affinity(kernel, irq->number, &set);

        if (r >= 0)
                r = irq_refresh_affinity(kernel, irq);
        if (r < 0)
                return r;
        if (r == AFFINITY_GONE)
                return -ENOENT;
        irq_refresh_effective(kernel, irq);
        return packed_equal(irq->affinity, cpus) ? 0 : -EAGAIN;
}

static void note_refusal(Applier *applier, const Irq *irq, const PackedSet *cpus, int error, Outcome *outcome) {
        World *world = applier->world;
        IrqRecord *record = world_record(world, irq);

        if (error == -ENOENT) {
                /* Unplugged since the scan. */
                world->stale |= STALE_DEVICES;
                return;
        }
        world->state.history.refused_writes++;
        if (applier->cause != CAUSE_REVERT && kernel_irq_error_is_final(world->host.kernel, error)) {
                record->probe = PROBE_IMMOVABLE;
                forget_original(record);
        } else if (applier->cause != CAUSE_REVERT && error == -ENOSPC) {
                records_mark_full(&world->state.records, unpack(cpus), applier->time);
                applier->out_of_vectors = true;
        } else {
                if (topology_changed(&world->host.topology, world->host.kernel))
                        world->stale |= STALE_TOPOLOGY;
                /* A write that reads back otherwise has usually just raced with the driver. */
                else if (record->n_refusals++ == (error == -EAGAIN ? 2 : 0) || applier->cause == CAUSE_REVERT)
                        outcome->first_refusal = error;
                record->refusal = -error;
                back_off(applier, record, record->n_refusals);
                applier->n_failed++;
        }
}

static void note_move(Applier *applier, const Irq *irq, const IrqPlan *plan, Outcome *outcome) {
        World *world = applier->world;
        IrqRecord *record = world_record(world, irq);
        bool correction = record->change == CHANGE_FOREIGN && applier->cause != CAUSE_REVERT;
        Cause cause = plan->for_load ? CAUSE_LOAD : correction ? CAUSE_DRIFT : applier->cause;

        if (correction) {
                record->corrected_at = applier->time;
                outcome->newly_contested |= ++record->corrections == CONTESTED_AFTER;
                if (record_contested(record))
                        back_off(applier, record, record->corrections - CONTESTED_AFTER + 1);
        } else
                plan_note_move(applier->plan, world, outcome->device, irq, packed_single(record->replaced), record);
        record->refusal = 0;
        record->n_refusals = record->unconfirmed = 0;

        outcome->moved[cause]++;
        outcome->cpus = set_or(outcome->cpus, unpack(irq->affinity));
        if (outcome->n_moved++ < 8)
                APPEND(outcome->detail, "%sIRQ %u from %.16s to %.16s", outcome->detail[0] ? ", " : "", irq->number,
                       SET_LIST(unpack(record->replaced)), SET_LIST(unpack(irq->affinity)));
        if (packed_has(irq->affinity, irq->effective))
                free(TAKE_PTR(record->replaced));
        world->state.history.irq_moves[cause]++;
        applier->n_irqs_moved++;
}

/* The interrupt is where the plan wants it: make that the last plan. */
static int settle(const Applier *applier, const Irq *irq, const IrqPlan *plan) {
        IrqRecord *record = world_record(applier->world, irq);
        const PackedSet *placed = irq_reason_is_placed(plan->reason) ? irq->affinity : NULL;
        bool foreign = plan->reason == REASON_FOREIGN;

        if ((!placed && !irq_reason_is_left_alone(plan->reason)) || plan->reason == REASON_SCRIPT_PENDING)
                return 0;
        if (applier->cause == CAUSE_REVERT) {
                forget_original(record);
                record->corrections = record->balanced_at = record->retry_at = 0;
        }
        record->change = placed ? CHANGE_NONE : CHANGE_NEW;
        if (packed_equal(record->placed, placed) && record->foreign == foreign)
                return 0;
        /* It has passed to somebody else without our ever moving it, so there is nothing to undo. */
        if ((foreign || !placed) && packed_equal(record->original, record->placed))
                forget_original(record);
        record->foreign = foreign;
        applier->world->state.records.changed = true;
        return packed_copy(&record->placed, placed);
}

static int move_irq(Applier *applier, Irq *irq, Outcome *outcome) {
        const IrqPlan *plan = plan_of_irq(applier->plan, applier->world, irq);
        IrqRecord *record = world_record(applier->world, irq);
        int r;

        if (!plan->move_to)
                return settle(applier, irq, plan);
        if (!record->original_saved) {
                applier->n_failed++;
                return 0;
        }

        r = packed_copy(&record->replaced, irq->affinity)
                    ?: write_affinity(applier->world->host.kernel, irq, plan->move_to);
        if (r < 0) {
                free(TAKE_PTR(record->replaced));
                if (is_shortage(r))
                        return r;
                note_refusal(applier, irq, plan->move_to, r, outcome);
                return 0;
        }
        note_move(applier, irq, plan, outcome);
        return settle(applier, irq, plan);
}

static int tell(const Applier *applier, const DevicePlan *device, const Outcome *outcome) {
        static const char *const because[N_CAUSES] = {
                [CAUSE_START] = "",
                [CAUSE_EVENT] = " after a change to the host",
                [CAUSE_RULES] = " after a change to the rules",
                [CAUSE_DRIFT] = " after something else changed them",
                [CAUSE_LOAD] = " to even out the load",
                [CAUSE_REVERT] = "",
        };
        const char *name = device->device->name, *cpus;
        char message[800], list[SET_TEXT_MAX];
        Cause cause = 0;

        if (outcome->first_refusal < 0)
                log_warning_errno(outcome->first_refusal, "%s: the kernel refused to move an interrupt", name);
        if (outcome->newly_contested)
                log_warning("%s: something else keeps changing its interrupts; they are contested, and will be "
                            "corrected ever more rarely.",
                            name);
        if (outcome->n_moved == 0)
                return 0;

        for (Cause other = 0; other < N_CAUSES; other++)
                if (outcome->moved[other] > outcome->moved[cause])
                        cause = other;
        cpus = set_format_list(outcome->cpus, list);
        if (cause == CAUSE_REVERT)
                FORMAT(message, "restored %u interrupt%s.", outcome->n_moved, plural(outcome->n_moved));
        else
                FORMAT(message, "moved %u interrupt%s to %s%s; the device is %s%s.", outcome->n_moved,
                       plural(outcome->n_moved), DESCRIBE_CPUS(outcome->cpus), because[cause],
                       device->choice.reason.text, device->spill ? ", which is saturated" : "");
        return announce(applier, "device", name, cause, cpus, message, outcome->detail);
}

static int write_device(Applier *applier, const DevicePlan *device) {
        Records *records = &applier->world->state.records;
        DeviceRecord *record = records_device(records, device->device->id);
        unsigned failed_before = applier->n_failed;
        Outcome outcome = { device };
        int r = 0;

        FOREACH(irq, device->device->irqs)
                r = r ?: move_irq(applier, *irq, &outcome);
        record->moves += outcome.n_moved;
        r = r ?: tell(applier, device, &outcome);

        record->spill_streak = device->spill_streak;
        if (r < 0 || applier->n_failed > failed_before ||
            (packed_equal(record->cpus, device->choice.cpus) && record->n_queues == device->n_queues &&
             record->spilled == !!device->spill))
                return r;
        record->n_queues = device->n_queues;
        record->spilled = device->spill;
        records->changed = true;
        return packed_copy(&record->cpus, device->choice.cpus);
}

int irqs_write(Applier *applier) {
        Records *records = &applier->world->state.records;
        int r = 0;

        if (!applier->move_irqs)
                return 0;
        FOREACH(device, applier->plan->devices)
                r = r ?: write_device(applier, device);

        if (applier->plan->strain.n > 0)
                records->strain.n = 0;
        FOREACH(strain, applier->plan->strain)
                r = r ?: vector_append(&records->strain, *strain);
        return r;
}
