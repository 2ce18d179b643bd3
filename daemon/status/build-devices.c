/* SPDX-License-Identifier: MIT */
/* Devices, with their interrupts and their steering. */

#include "host/interrupts.h"
#include "status/builder.h"

/* Intervals in which an interrupt has fired without taking up its new CPU. */
#define STUCK_AFTER 2

/* What a device's interrupts add up to. */
typedef struct IrqTotals {
        unsigned all, by_state[STATE_UNKNOWN];
        unsigned remote; /* contested ones too */
        unsigned stuck, spilled, without_vector, without_cpu;
        double rate;
        uint64_t served_local, served_total;
        const Irq *held; /* one of those that wait for a lookup */
} IrqTotals;

/* An interrupt as the plan has it, and as it is now. */
typedef struct IrqView {
        const Irq *irq;
        const IrqPlan *plan;
        Irq current; /* a copy, which owns only its affinity */
        const PackedSet *wanted;
        bool remote;
        PlacementState state;
} IrqView;

static void irq_view_done(IrqView *view) {
        free(view->current.affinity);
}

/* A driver's change raises no event, and the daemon's sweep may take minutes to come by. */
static int read_position(const Kernel *kernel, Irq *irq) {
        int r = irq_refresh_affinity(kernel, irq);

        if (r < 0)
                return r;
        if (r == AFFINITY_CHANGED || (irq->effective >= 0 && !packed_has(irq->affinity, irq->effective)))
                return irq_refresh_effective(kernel, irq);
        return 0;
}

static bool is_placed(const IrqView *view) {
        return irq_reason_is_placed(view->plan->reason) && packed_equal(view->wanted, view->current.affinity);
}

static bool is_remote(const IrqView *view, const Set *allowed) {
        const Irq *irq = &view->current;

        if (irq_reason_is_left_alone(view->plan->reason) || is_placed(view))
                return false;
        /* A wide mask is served by one CPU, which may happen to be a good one. */
        return packed_has(irq->affinity, irq->effective) ? !set_has(allowed, irq->effective)
                                                         : !packed_within(irq->affinity, allowed);
}

static PlacementState irq_state(const Builder *builder, const IrqView *view) {
        if (view->plan->reason == REASON_MANAGED)
                return STATE_MANAGED;
        if (irq_reason_is_left_alone(view->plan->reason))
                return STATE_LEFT_ALONE;
        if (irq_is_contested(memory_of_irq(builder->memory, builder->inputs, view->irq)))
                return STATE_CONTESTED;
        if (view->remote)
                return STATE_REMOTE;
        return is_placed(view) ? STATE_PLACED : STATE_PENDING;
}

static int view_irq(const Builder *builder, const Irq *irq, const Set *allowed, IrqView *view) {
        const Inputs *inputs = builder->inputs;
        int r;

        *view = (IrqView){ irq, plan_of_irq(builder->plan, inputs, irq), *irq };
        view->current.affinity = NULL;
        r = packed_copy(&view->current.affinity, irq->affinity);
        if (r < 0)
                return r;

        /* Without a daemon, the inputs have only just been read. */
        if (builder_reads_host(builder) && builder->daemon->mode != MODE_NO_DAEMON &&
            irq_mobility(irq) == MOBILITY_MOVABLE) {
                r = read_position(inputs->host.kernel, &view->current);
                if (r < 0)
                        return r;
        }

        view->wanted = irq_reason_is_left_alone(view->plan->reason) ? view->current.affinity
                                                                    : plan_irq_cpus(builder->plan, inputs, irq);
        view->remote = is_remote(view, allowed);
        view->state = irq_state(builder, view);
        return 0;
}

static void count_irq(const Builder *builder, const IrqView *view, const Set *allowed, IrqTotals *totals) {
        IrqReason reason = view->plan->reason;

        totals->all++;
        totals->by_state[view->state]++;
        totals->remote += view->remote;
        totals->stuck += view->irq->unconfirmed >= STUCK_AFTER && !set_has(allowed, view->current.effective) &&
                         reason < REASON_SPILLED;
        totals->spilled += reason == REASON_SPILLED;
        totals->without_vector += reason == REASON_OVERFLOW || reason == REASON_NO_VECTORS;
        totals->without_cpu += reason == REASON_DEVICE;
        totals->rate += load_of_irq(&builder->inputs->host.load, view->irq->number).rate;
        if (reason == REASON_LOOKUP_PENDING)
                totals->held = view->irq;
}

static int count_served(const Builder *builder, const Device *device, const Load *counts, IrqTotals *totals) {
        /* Managed queues serve every node by design, and the admin queue alone would mislead. */
        if (!builder_reads_host(builder) || totals->by_state[STATE_MANAGED] > 0)
                return 0;
        return host_peek_served(&builder->inputs->host, device, inputs_match(builder->inputs, device)->node, counts,
                                builder->daemon->mode == MODE_NO_DAEMON, &totals->served_local, &totals->served_total);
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

static StatusDevice draft_device(const Builder *builder, const DevicePlan *plan, const IrqTotals *totals,
                                 const Reason *reason) {
        const Inputs *inputs = builder->inputs;
        const Device *device = plan->device;

        return (StatusDevice){
                .id = device->id,
                .name = device->name,
                .kind = device->kind,
                .driver = device->driver,
                .node = plan->node,
                .state = device_state(totals),
                .code = reason->code,
                .reason = reason->text,
                .steering = plan->steering,
                .irqs = totals->all,
                .queues = plan->n_queues,
                .cores = topology_count_cores(&inputs->host.topology, unpack(plan->choice.cpus)),
                .placed = totals->by_state[STATE_PLACED],
                .remote = totals->remote,
                .contested = totals->by_state[STATE_CONTESTED],
                .managed = totals->by_state[STATE_MANAGED],
                .moves = memory_of_device(builder->memory, device)->moves,
                .rate = inputs->host.load.n_samples > 1 ? totals->rate : -1,
                .local_share =
                        totals->served_total > 0 ? (double) totals->served_local / (double) totals->served_total : -1,
        };
}

static int add_device(const Builder *builder, const DevicePlan *plan, const IrqTotals *totals) {
        Reason reason = plan->choice.reason;

        /* The choice goes by the rules that are known to match, and may yet be overruled. */
        if (totals->held && plan->choice.cpus)
                plan_explain_irq(builder->plan, builder->inputs, builder->memory, plan, totals->held, &reason);

        StatusDevice draft = draft_device(builder, plan, totals, &reason), *result;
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
        return build_choice(builder, &plan->choice, &inputs_match(builder->inputs, plan->device)->settings, NULL,
                            &result->choice);
}

static int add_irq(const Builder *builder, const DevicePlan *device, const IrqView *view) {
        const Load *load = &builder->inputs->host.load;
        const Irq *irq = view->irq;
        Reason reason;

        plan_explain_irq(builder->plan, builder->inputs, builder->memory, device, irq, &reason);

        StatusIrq draft = {
                .irq = irq->number,
                .name = irq->name,
                .device = irq->device->id,
                .role = irq->role,
                .queue = irq->queue,
                .direction = irq->queue >= 0 ? irq->direction : DIRECTION_BOTH,
                .cpus = (PackedSet *) view->wanted,
                .current = view->current.affinity,
                .effective = view->current.effective,
                .rate = load->n_samples > 1 ? (int64_t) (load_of_irq(load, irq->number).rate + 0.5F) : -1,
                .state = view->state,
                .code = reason.code,
                .reason = reason.text,
        };
        return list_append(&builder->status->irqs, &status_irq_type, &draft);
}

static int build_device(const Builder *builder, const DevicePlan *device, const Load *counts) {
        Set allowed = set_or(unpack(device->choice.cpus), unpack(device->spill));
        IrqTotals totals = {};
        int r;

        FOREACH(irq, device->device->irqs) {
                _cleanup_(irq_view_done) IrqView view = {};

                r = view_irq(builder, *irq, &allowed, &view);
                if (r < 0)
                        return r;
                count_irq(builder, &view, &allowed, &totals);
                if (builder->status->detail < STATUS_FULL)
                        continue;
                r = add_irq(builder, device, &view);
                if (r < 0)
                        return r;
        }
        add_to_summary(&builder->status->summary, &totals);

        r = count_served(builder, device->device, counts, &totals);
        if (r < 0)
                return r;
        r = find_device_troubles(builder, device, &totals);
        if (r < 0)
                return r;
        return add_device(builder, device, &totals);
}

static int find_unmatched_rules(const Builder *builder) {
        const Inputs *inputs = builder->inputs;

        for (size_t i = 0; i < inputs->matches.rules.n; i++) {
                const Rule *rule = inputs->rules.devices.items[i];
                const Reason *why = &inputs->matches.rules.items[i];
                int r;

                if (!why->code || streq(why->code, "lookup-pending") || rule->settings.optional)
                        continue;
                r = add_fault(builder, "no-match", rule->name, "Correct the selector, or add 'optional = yes'.",
                              "%s: the rule matches nothing: %s", ORIGIN(&rule->origin), why->text);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int build_steering(const Builder *builder) {
        const Inventory *inventory = &builder->inputs->host.inventory;
        const Link *link = NULL;

        FOREACH(setting, builder->plan->steering) {
                bool is_thread = setting->kind == STEERING_NAPI_THREAD;

                /* They are sorted by link, so each link is looked up once. */
                if (!link || link->index != setting->ifindex)
                        link = setting->ifindex > 0 ? inventory_link_by_index(inventory, setting->ifindex) : NULL;

                StatusSteering draft = {
                        .interface = link ? link->name : NULL,
                        .setting = steering_kind_name(setting->kind),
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
        const Kernel *kernel = builder->inputs->host.kernel;
        _cleanup_(load_done) Load counts = {};
        int r = find_unmatched_rules(builder);

        if (r < 0)
                return r;
        if (builder_reads_host(builder)) {
                r = load_sample(&counts, kernel, kernel_now(kernel));
                if (r < 0)
                        return r;
        }
        FOREACH(device, builder->plan->devices) {
                r = build_device(builder, device, &counts);
                if (r < 0)
                        return r;
        }
        vector_sort(&builder->status->irqs, compare_irqs);
        if (builder->inputs->host.load.n_samples < 2)
                builder->status->summary.rate = -1;
        return build_steering(builder);
}
