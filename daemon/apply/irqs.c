/* SPDX-License-Identifier: MIT */
/* The actuator for interrupts. Each write is read back, since a driver may overrule it. */

#include "apply/apply.h"
#include "base/log.h"
#include "host/interrupts.h"
#include "kernel/irq.h"

#define MOVES_DETAILED 8
/* A write that reads back otherwise has usually just raced with the driver, so it may do so this often. */
#define RACES_UNMENTIONED 2

/* What a pass did to one device. */
typedef struct DeviceOutcome {
        unsigned moved[N_CAUSES], n_moved;
        Set cpus;
        char detail[400];
        int first_refusal;
        bool newly_contested;
} DeviceOutcome;

static size_t index_of(const Inputs *inputs, const Irq *irq) {
        return irq - inputs->host.inventory.irqs.items;
}

static void note_probe(Inputs *inputs, Irq *irq, Probe probe) {
        irq->probe = probe;
        undo_note_irq_probe(&inputs->undo, index_of(inputs, irq), probe);
}

int apply_probe_irqs(Inputs *inputs) {
        FOREACH(irq, inputs->host.inventory.irqs) {
                int r;

                if (irq->probe != PROBE_NO_ANSWER || irq->mobility == MOBILITY_PER_CPU ||
                    irq->mobility == MOBILITY_UNKNOWN)
                        continue;
                r = kernel_probe_irq(inputs->host.kernel, irq->number);
                if (r < 0)
                        return r;
                note_probe(inputs, irq, r);
        }
        return 0;
}

/* That of a well placed interrupt is noted too: by the time it needs a write, something has changed it. */
static int read_originals(Applier *applier) {
        FOREACH(irq, applier->inputs->host.inventory.irqs) {
                int r = irq_reason_is_placed(plan_of_irq(applier->plan, applier->inputs, irq)->reason)
                                ? undo_note_irq_original(&applier->inputs->undo, index_of(applier->inputs, irq),
                                                         irq->affinity)
                                : 0;

                if (r < 0)
                        return r;
        }
        return 0;
}

static int write_affinity(const Kernel *kernel, Irq *irq, const PackedSet *cpus) {
        Set set = unpack(cpus);
        int r;

        r = kernel_set_irq_affinity(kernel, irq->number, &set);
        if (r < 0)
                return r;
        r = irq_refresh_affinity(kernel, irq);
        if (r < 0)
                return r;
        if (r == AFFINITY_GONE)
                return -ENOENT;
        r = irq_refresh_effective(kernel, irq);
        if (r < 0)
                return r;
        return packed_equal(irq->affinity, cpus) ? 0 : -EAGAIN;
}

static int note_refusal(Applier *applier, const Irq *irq, int error, DeviceOutcome *outcome) {
        Inputs *inputs = applier->inputs;
        const IrqPlan *plan = plan_of_irq(applier->plan, inputs, irq);
        int r = topology_changed(&inputs->host.topology, inputs->host.kernel);

        applier->n_failed++;
        shortfalls_add(applier->shortfalls, "%s: the kernel refused to put IRQ %u back on %s: %s", irq->device->name,
                       irq->number, DESCRIBE_CPUS(unpack(plan->move_to)), strerror(-error));
        if (r > 0)
                inputs_mark(inputs, STALE_TOPOLOGY);
        else if (!applier->shortfalls &&
                 memory_of_irq(applier->memory, inputs, irq)->n_refusals == (error == -EAGAIN ? RACES_UNMENTIONED : 0))
                outcome->first_refusal = error;
        return MIN(r, 0);
}

static void note_move(Applier *applier, Irq *irq, DeviceOutcome *outcome) {
        const IrqPlan *plan = plan_of_irq(applier->plan, applier->inputs, irq);
        const IrqMemory *memory = memory_of_irq(applier->memory, applier->inputs, irq);

        irq->unconfirmed = 0;
        outcome->newly_contested |= !plan_reverts(applier->plan) && memory->change == CHANGE_FOREIGN &&
                                    memory->corrections + 1 == CONTESTED_AFTER;
        outcome->moved[plan->cause]++;
        outcome->cpus = set_or(outcome->cpus, unpack(irq->affinity));
        if (outcome->n_moved++ < MOVES_DETAILED)
                APPEND(outcome->detail, "%sIRQ %u from %.16s to %.16s", outcome->detail[0] ? ", " : "", irq->number,
                       SET_LIST(unpack(plan->from)), SET_LIST(unpack(irq->affinity)));
        applier->history->irq_moves[plan->cause]++;
        applier->n_moved++;
}

static IrqOutcome classify(const Applier *applier, int r) {
        if (r >= 0)
                return IRQ_MOVED;
        if (r == -ENOENT)
                return IRQ_GONE;
        if (plan_reverts(applier->plan))
                return IRQ_REFUSED;
        if (kernel_irq_error_is_final(applier->inputs->host.kernel, r))
                return IRQ_IMMOVABLE;
        return r == -ENOSPC ? IRQ_NO_VECTOR : IRQ_REFUSED;
}

static int move_irq(Applier *applier, Irq *irq, DeviceOutcome *outcome) {
        Inputs *inputs = applier->inputs;
        IrqResult *result = &applier->results.irqs[index_of(inputs, irq)];
        int r = write_affinity(inputs->host.kernel, irq, plan_of_irq(applier->plan, inputs, irq)->move_to);

        if (is_shortage(r))
                return r;
        *result = (IrqResult){ classify(applier, r), -r };
        applier->history->refused_writes += r < 0 && result->outcome != IRQ_GONE;
        applier->outdated |= result->outcome != IRQ_GONE && !plan_reverts(applier->plan);

        if (result->outcome == IRQ_MOVED)
                note_move(applier, irq, outcome);
        else if (result->outcome == IRQ_GONE)
                inputs_mark(inputs, STALE_DEVICES);
        else if (result->outcome == IRQ_IMMOVABLE) {
                note_probe(inputs, irq, PROBE_IMMOVABLE);
                undo_forget_irq_original(&inputs->undo, index_of(inputs, irq));
        } else if (result->outcome == IRQ_REFUSED)
                return note_refusal(applier, irq, r, outcome);
        return 0;
}

static int tell(const Applier *applier, const DevicePlan *device, const DeviceOutcome *outcome) {
        static const char *const because[N_CAUSES] = {
                [CAUSE_START] = "",
                [CAUSE_EVENT] = " after a change to the host",
                [CAUSE_RULES] = " after a change to the rules",
                [CAUSE_DRIFT] = " after something else changed them",
                [CAUSE_LOAD] = " to even out the load",
        };
        char message[800];
        Placement placement = {
                .kind = SUBJECT_DEVICE, .subject = device->device->name, .message = message, .detail = outcome->detail
        };

        if (outcome->first_refusal < 0)
                log_warning_errno(outcome->first_refusal, "%s: the kernel refused to move an interrupt",
                                  placement.subject);
        if (outcome->newly_contested)
                log_warning(
                        "%s: something else keeps changing its interrupts; they are contested, and will be corrected "
                        "ever more rarely.",
                        placement.subject);
        if (outcome->n_moved == 0)
                return 0;

        for (Cause cause = 0; cause < N_CAUSES; cause++)
                if (outcome->moved[cause] > outcome->moved[placement.cause])
                        placement.cause = cause;
        if (placement.cause == CAUSE_REVERT)
                FORMAT(message, "restored %u interrupt%s.", outcome->n_moved, plural(outcome->n_moved));
        else
                FORMAT(message, "moved %u interrupt%s to %s%s; the device is %s%s.", outcome->n_moved,
                       plural(outcome->n_moved), DESCRIBE_CPUS(outcome->cpus), because[placement.cause],
                       device->choice.reason.text, device->spill ? ", which is saturated" : "");
        return history_add(applier->history, &placement, SET_LIST(outcome->cpus));
}

static bool has_moves(const Applier *applier, const DevicePlan *device) {
        FOREACH(irq, device->device->irqs)
                if (plan_of_irq(applier->plan, applier->inputs, *irq)->move_to)
                        return true;
        return false;
}

static int write_device(Applier *applier, const DevicePlan *device) {
        DeviceOutcome outcome = {};

        FOREACH(irq, device->device->irqs) {
                int r;

                if (!plan_of_irq(applier->plan, applier->inputs, *irq)->move_to)
                        continue;
                if (!plan_reverts(applier->plan) && !inputs_irq_record(applier->inputs, *irq)->original_stored) {
                        applier->n_failed++;
                        continue;
                }
                r = move_irq(applier, *irq, &outcome);
                if (r < 0)
                        return r;
        }
        return tell(applier, device, &outcome);
}

static int write_devices(Applier *applier) {
        FOREACH(device, applier->plan->devices) {
                int r = has_moves(applier, device) ? write_device(applier, device) : 0;

                if (r < 0)
                        return r;
        }
        return 0;
}

static int write_irqs(Applier *applier) {
        return plan_reverts(applier->plan) ? 0 : write_devices(applier);
}

static int restore_irqs(Applier *applier) {
        Inputs *inputs = applier->inputs;
        int r;

        if (!plan_reverts(applier->plan))
                return 0;
        r = write_devices(applier);
        FOREACH(irq, inputs->host.inventory.irqs)
                if (packed_equal(inputs_irq_record(inputs, irq)->original, irq->affinity))
                        undo_forget_irq_original(&inputs->undo, index_of(inputs, irq));
        return r;
}

const Actuator irq_actuator = { WRITES_IRQS, read_originals, restore_irqs, write_irqs };
