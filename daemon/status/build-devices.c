/* SPDX-License-Identifier: MIT */
/* Devices, with their interrupts and their steering. */

#include "plan/irqs.h"
#include "status/builder.h"

/* Intervals in which an interrupt has fired without taking up its new CPU. */
#define STUCK_AFTER 2

/* What a device's interrupts add up to. */
typedef struct IrqTotals {
        unsigned all, by_state[STATE_UNKNOWN];
        unsigned remote; /* contested ones too */
        unsigned stuck, spilled, without_vector, without_cpu;
        double rate;
} IrqTotals;

static bool is_remote(const IrqPlan *plan, const Irq *irq, const Set *allowed) {
        if (irq_reason_is_left_alone(plan->reason) || (irq_reason_is_placed(plan->reason) && !plan->move_to))
                return false;
        /* A wide mask is served by one CPU, which may happen to be a good one. */
        return packed_has(irq->affinity, irq->effective) ? !set_has(allowed, irq->effective)
                                                         : !packed_within(irq->affinity, allowed);
}

static PlacementState irq_state(const Builder *builder, const Irq *irq, const Set *allowed) {
        const IrqPlan *plan = plan_of_irq(builder->plan, builder->world, irq);

        if (plan->reason == REASON_MANAGED)
                return STATE_MANAGED;
        if (irq_reason_is_left_alone(plan->reason))
                return STATE_LEFT_ALONE;
        if (record_contested(world_record(builder->world, irq)))
                return STATE_CONTESTED;
        if (is_remote(plan, irq, allowed))
                return STATE_REMOTE;
        return plan->move_to || !irq_reason_is_placed(plan->reason) ? STATE_PENDING : STATE_PLACED;
}

static void count_irq(const Builder *builder, const Irq *irq, const Set *allowed, IrqTotals *totals) {
        const IrqPlan *plan = plan_of_irq(builder->plan, builder->world, irq);

        totals->all++;
        totals->by_state[irq_state(builder, irq, allowed)]++;
        totals->remote += is_remote(plan, irq, allowed);
        totals->stuck += world_record(builder->world, irq)->unconfirmed >= STUCK_AFTER &&
                         !set_has(allowed, irq->effective) && plan->reason < REASON_SPILLED;
        totals->spilled += plan->reason == REASON_SPILLED;
        totals->without_vector += plan->reason == REASON_OVERFLOW || plan->reason == REASON_NO_VECTORS;
        totals->without_cpu += plan->reason == REASON_DEVICE;
        totals->rate += load_of_irq(&builder->world->host.load, irq->number).rate;
}

static void add_to_summary(StatusSummary *summary, const IrqTotals *totals) {
        summary->irqs += totals->all;
        summary->placed += totals->by_state[STATE_PLACED];
        summary->pending += totals->by_state[STATE_PENDING];
        summary->remote += totals->remote;
        summary->contested += totals->by_state[STATE_CONTESTED];
        summary->managed += totals->by_state[STATE_MANAGED];
        summary->left_alone += totals->by_state[STATE_LEFT_ALONE];
        summary->rate += totals->rate;
}

static PlacementState device_state(const IrqTotals *totals) {
        if (totals->by_state[STATE_MANAGED] == totals->all)
                return STATE_MANAGED;
        if (totals->by_state[STATE_MANAGED] + totals->by_state[STATE_LEFT_ALONE] == totals->all)
                return STATE_LEFT_ALONE;
        if (totals->by_state[STATE_CONTESTED] > 0)
                return STATE_CONTESTED;
        if (totals->remote > 0)
                return STATE_REMOTE;
        if (totals->by_state[STATE_PENDING] > 0)
                return STATE_PENDING;
        return totals->spilled > 0 ? STATE_SPILLED : STATE_ALIGNED;
}

static int find_device_faults(const Builder *builder, const char *name, const IrqTotals *totals) {
        int r;

        if (totals->remote > 0) {
                r = add_fault(builder, "remote-irq", name, advice_to_act(builder),
                              "%s: %u interrupt%s served outside its CPUs", name, totals->remote,
                              totals->remote == 1 ? " is" : "s are");
                if (r < 0)
                        return r;
        }
        if (totals->stuck > 0) {
                r = add_fault(builder, "effective-remote", name,
                              "The kernel accepted the move but has not made it; its target may be out of vectors.",
                              "%s: %u interrupt%s still firing on a remote CPU", name, totals->stuck,
                              plural(totals->stuck));
                if (r < 0)
                        return r;
        }
        if (totals->by_state[STATE_CONTESTED] > 0)
                return add_fault(builder, "contested-irq", name,
                                 "Stop the program or script that does it, or set 'drift = keep' for the device.",
                                 "%s: something else keeps changing %u of its interrupts", name,
                                 totals->by_state[STATE_CONTESTED]);
        return 0;
}

static int find_crowding(const Builder *builder, const DevicePlan *device, const IrqTotals *totals) {
        const char *name = device->device->name;

        if (totals->spilled > 0) {
                int r = add_warning(builder, "spilled", name,
                                    "They return when the load falls; 'spill = no' forbids this.",
                                    "%s: node %d is saturated, so %u of its interrupts are on the nearest node", name,
                                    device->node, totals->spilled);

                if (r < 0)
                        return r;
        }
        if (totals->without_vector > 0)
                return add_warning(
                        builder, "out-of-vectors", name, "Use fewer queues or virtual functions on this node.",
                        "%s: its CPUs have no vectors left for %u of its interrupts", name, totals->without_vector);
        return 0;
}

/* What a rule asks for and does not get. */
static int find_unmet_wishes(const Builder *builder, const DevicePlan *device, const IrqTotals *totals) {
        const char *name = device->device->name;
        const Choice *choice = &device->choice;
        int r;

        if (streq(choice->reason.code, "no-usable-cpu") && totals->without_cpu > 0) {
                r = add_warning(builder, "no-usable-cpu", name, "'numatunectl explain' shows what rules the CPUs out.",
                                "%s: %s", name, choice->reason.text);
                if (r < 0)
                        return r;
        }
        if (choice->shortage) {
                r = add_warning(builder, "no-room", name, "Ask for fewer cores.", "%s: %s", name, choice->shortage);
                if (r < 0)
                        return r;
        }
        if (device->steering)
                return add_warning(builder, "steering-skipped", name,
                                   "Steer it by hand, or drop the key from its rule.", "%s: %s", name,
                                   device->steering);
        return 0;
}

static int find_device_troubles(const Builder *builder, const DevicePlan *device, const IrqTotals *totals) {
        int r = find_device_faults(builder, device->device->name, totals);

        if (r < 0)
                return r;
        r = find_crowding(builder, device, totals);
        if (r < 0)
                return r;
        return find_unmet_wishes(builder, device, totals);
}

static StatusDevice draft_device(const World *world, const DevicePlan *plan, const IrqTotals *totals) {
        const Device *device = plan->device;
        const DeviceRecord *record = records_device(&world->state.records, device->id);
        /* Managed queues serve every node by design, and the admin queue alone would mislead. */
        bool has_share = record->served_total > 0 && totals->by_state[STATE_MANAGED] == 0;

        return (StatusDevice){
                .id = device->id,
                .name = device->name,
                .kind = device->kind,
                .driver = device->driver,
                .node = plan->node,
                .state = device_state(totals),
                .code = plan->choice.reason.code,
                .reason = plan->choice.reason.text,
                .steering = plan->steering,
                .irqs = totals->all,
                .queues = plan->n_queues,
                .cores = topology_count_cores(&world->host.topology, unpack(plan->choice.cpus)),
                .placed = totals->by_state[STATE_PLACED],
                .remote = totals->remote,
                .contested = totals->by_state[STATE_CONTESTED],
                .managed = totals->by_state[STATE_MANAGED],
                .moves = record->moves,
                .rate = world->host.load.n_samples > 1 ? totals->rate : -1,
                .local_share = has_share ? (double) record->served_local / (double) record->served_total : -1,
        };
}

static int add_device(const Builder *builder, const DevicePlan *plan, const IrqTotals *totals) {
        StatusDevice draft = draft_device(builder->world, plan, totals), *result;
        int r = list_append(&builder->status->devices, &status_device_type, &draft);

        if (r < 0)
                return r;
        result = list_last(&builder->status->devices);
        FOREACH(link, plan->device->links) {
                const char *name = (*link)->name;

                r = list_append(&result->interfaces, &status_text_type, &name);
                if (r < 0)
                        return r;
        }
        return build_choice(builder, &plan->choice, &world_match(builder->world, plan->device)->settings, true,
                            &result->choice);
}

static int add_irq(const Builder *builder, const DevicePlan *device, const Irq *irq, const Set *allowed) {
        const Load *load = &builder->world->host.load;
        Reason reason;

        plan_explain_irq(builder->plan, builder->world, device, irq, &reason);

        StatusIrq draft = {
                .irq = irq->number,
                .name = irq->name,
                .device = irq->device->id,
                .role = irq->role,
                .queue = irq->queue,
                .direction = irq->queue >= 0 ? irq->direction : DIRECTION_BOTH,
                .cpus = (PackedSet *) plan_irq_cpus(builder->plan, builder->world, irq),
                .current = irq->affinity,
                .effective = irq->effective,
                .rate = load->n_samples > 1 ? (int64_t) (load_of_irq(load, irq->number).rate + 0.5F) : -1,
                .state = irq_state(builder, irq, allowed),
                .code = reason.code,
                .reason = reason.text,
        };
        return list_append(&builder->status->irqs, &status_irq_type, &draft);
}

static int build_device(const Builder *builder, const DevicePlan *device) {
        Set allowed = set_or(unpack(device->choice.cpus), unpack(device->spill));
        IrqTotals totals = {};
        int r;

        FOREACH(irq, device->device->irqs) {
                count_irq(builder, *irq, &allowed, &totals);
                if (builder->status->detail == STATUS_BRIEF)
                        continue;
                r = add_irq(builder, device, *irq, &allowed);
                if (r < 0)
                        return r;
        }
        add_to_summary(&builder->status->summary, &totals);

        r = find_device_troubles(builder, device, &totals);
        if (r < 0)
                return r;
        return add_device(builder, device, &totals);
}

static int find_unmatched_rules(const Builder *builder) {
        const World *world = builder->world;

        for (size_t i = 0; i < world->matches.rules.n; i++) {
                const Rule *rule = world->rules.devices.items[i];
                const Reason *why = &world->matches.rules.items[i];
                int r;

                if (!why->code || rule->settings.optional)
                        continue;
                r = add_fault(builder, "no-match", rule->name, "Correct the selector, or add 'optional = yes'.",
                              "%s: the rule matches nothing: %s", ORIGIN(&rule->origin), why->text);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int build_steering(const Builder *builder) {
        const Inventory *inventory = &builder->world->host.inventory;
        const Link *link = NULL;

        FOREACH(setting, builder->plan->knobs) {
                bool is_thread = setting->kind == KNOB_NAPI_THREAD;

                /* They are sorted by link, so each link is looked up once. */
                if (!link || link->index != setting->ifindex)
                        link = setting->ifindex > 0 ? inventory_link_by_index(inventory, setting->ifindex) : NULL;

                StatusSteering draft = {
                        .interface = link ? link->name : NULL,
                        .setting = knob_kind_name(setting->kind),
                        .queue = link && !is_thread ? setting->number : -1,
                        .pid = is_thread ? setting->number : -1,
                        .value = setting->value,
                };
                int r = list_append(&builder->status->steering, &status_steering_type, &draft);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int compare_irqs(const void *a, const void *b) {
        return COMPARE(((const StatusIrq *) a)->irq, ((const StatusIrq *) b)->irq);
}

int build_devices(const Builder *builder) {
        int r = find_unmatched_rules(builder);

        if (r < 0)
                return r;
        FOREACH(device, builder->plan->devices) {
                r = build_device(builder, device);
                if (r < 0)
                        return r;
        }
        vector_sort(&builder->status->irqs, compare_irqs);
        if (builder->world->host.load.n_samples < 2)
                builder->status->summary.rate = -1;
        return build_steering(builder);
}
