/* SPDX-License-Identifier: MIT */
#include "plan/irqs.h"
#include "report/parts.h"

/* Intervals in which an interrupt has fired without taking up its new CPU. */
#define STUCK_AFTER 2

static bool is_remote(const Reporter *reporter, const Irq *irq, const Set *allowed) {
        const IrqPlan *plan = plan_of_irq(reporter->plan, reporter->world, irq);

        if (irq_reason_is_left_alone(plan->reason) || (irq_reason_is_placed(plan->reason) && !plan->move_to))
                return false;
        /* A wide mask is served by one CPU, which may happen to be a good one. */
        return packed_has(irq->affinity, irq->effective) ? !set_has(allowed, irq->effective)
                                                         : !packed_within(irq->affinity, allowed);
}

static const char *count_irq(const Reporter *reporter, const Irq *irq, const Set *allowed, IrqTotals *totals) {
        const IrqPlan *plan = plan_of_irq(reporter->plan, reporter->world, irq);
        const IrqRecord *record = world_record(reporter->world, irq);
        bool remote = is_remote(reporter, irq, allowed);

        totals->all++;
        totals->rate += load_of_irq(&reporter->world->host.load, irq->number).rate;
        if (plan->reason == REASON_MANAGED) {
                totals->managed++;
                return "managed";
        }
        if (irq_reason_is_left_alone(plan->reason)) {
                totals->left_alone++;
                return "left-alone";
        }

        totals->remote += remote;
        totals->stuck += record->unconfirmed >= STUCK_AFTER && !set_has(allowed, irq->effective) &&
                         plan->reason < REASON_SPILLED;
        if (record_contested(record)) {
                totals->contested++;
                return "contested";
        }
        if (remote)
                return "remote";
        if (plan->move_to || !irq_reason_is_placed(plan->reason)) {
                totals->pending++;
                return "pending";
        }
        totals->placed++;
        return "placed";
}

static void report_irq(const Reporter *reporter, Doc doc, const DevicePlan *device, const Irq *irq, const char *state) {
        const World *world = reporter->world;
        Reason reason;

        plan_explain_irq(reporter->plan, world, device, irq, &reason);
        doc_int(doc, "irq", irq->number);
        doc_string(doc, "name", irq->name);
        doc_string(doc, "device", irq->device->id);
        doc_bytes(doc, "role", irq_role_name(irq->role));
        doc_known_int(doc, "queue", irq->queue);
        doc_bytes(doc, "direction", irq->queue >= 0 ? direction_name(irq->direction) : NULL);
        doc_packed(doc, "cpus", plan_irq_cpus(reporter->plan, world, irq));
        doc_packed(doc, "current", irq->affinity);
        doc_known_int(doc, "effective", irq->effective);
        doc_known_int(doc, "rate",
                      world->host.load.n_samples > 1
                              ? (int64_t) (load_of_irq(&world->host.load, irq->number).rate + 0.5F)
                              : -1);
        doc_bytes(doc, "state", state);
        doc_bytes(doc, "code", reason.code);
        doc_string(doc, "reason", reason.text);
}

static const char *device_state(const IrqTotals *totals, unsigned n_spilled) {
        if (totals->managed == totals->all)
                return "managed";
        if (totals->managed + totals->left_alone == totals->all)
                return "left-alone";
        return totals->contested > 0 ? "contested"
               : totals->remote > 0  ? "remote"
               : totals->pending > 0 ? "pending"
               : n_spilled > 0       ? "spilled"
                                     : "aligned";
}

static void find_device_troubles(const Reporter *reporter, const DevicePlan *device, const IrqTotals *totals,
                                 const unsigned by_reason[]) {
        const char *name = device->device->name;
        Doc findings = reporter->findings;

        if (totals->remote > 0)
                add_finding(findings, SEVERITY_FAULT, "remote-irq", name, advice_to_act(reporter),
                            "%s: %u interrupt%s served outside its CPUs", name, totals->remote,
                            totals->remote == 1 ? " is" : "s are");
        if (totals->stuck > 0)
                add_finding(findings, SEVERITY_FAULT, "effective-remote", name,
                            "The kernel accepted the move but has not made it; its target may be out of vectors.",
                            "%s: %u interrupt%s still firing on a remote CPU", name, totals->stuck,
                            plural(totals->stuck));
        if (totals->contested > 0)
                add_finding(findings, SEVERITY_FAULT, "contested-irq", name,
                            "Stop the program or script that does it, or set 'drift = keep' for the device.",
                            "%s: something else keeps changing %u of its interrupts", name, totals->contested);
        if (by_reason[REASON_SPILLED] > 0)
                add_finding(findings, SEVERITY_WARNING, "spilled", name,
                            "They return when the load falls; 'spill = no' forbids this.",
                            "%s: node %d is saturated, so %u of its interrupts are on the nearest node", name,
                            device->node, by_reason[REASON_SPILLED]);
        if (by_reason[REASON_OVERFLOW] + by_reason[REASON_NO_VECTORS] > 0)
                add_finding(findings, SEVERITY_WARNING, "out-of-vectors", name,
                            "Use fewer queues or virtual functions on this node.",
                            "%s: its CPUs have no vectors left for %u of its interrupts", name,
                            by_reason[REASON_OVERFLOW] + by_reason[REASON_NO_VECTORS]);
        if (streq(device->choice.reason.code, "no-usable-cpu") && by_reason[REASON_DEVICE] > 0)
                add_finding(findings, SEVERITY_WARNING, "no-usable-cpu", name,
                            "'numatunectl explain' shows what rules the CPUs out.", "%s: %s", name,
                            device->choice.reason.text);
        if (device->choice.shortage)
                add_finding(findings, SEVERITY_WARNING, "no-room", name, "Ask for fewer cores.", "%s: %s", name,
                            device->choice.shortage);
        if (device->steering)
                add_finding(findings, SEVERITY_WARNING, "steering-skipped", name,
                            "Steer it by hand, or drop the key from its rule.", "%s: %s", name, device->steering);
}

static void report_identity(Doc doc, const DevicePlan *plan) {
        const Device *device = plan->device;
        Doc links;

        doc_string(doc, "id", device->id);
        doc_string(doc, "name", device->name);
        doc_string(doc, "kind", device_kind_name(device->kind));
        doc_string(doc, "driver", device->driver);
        doc_known_int(doc, "node", plan->node);
        links = doc_array(doc, "interfaces");
        FOREACH(link, device->links)
                doc_string(links, NULL, (*link)->name);
}

static void report_device(Reporter *reporter, Doc doc, const DevicePlan *device, const char **states) {
        const World *world = reporter->world;
        const DeviceRecord *record = records_device(&world->state.records, device->device->id);
        Set allowed = set_or(unpack(device->choice.cpus), unpack(device->spill));
        unsigned by_reason[REASON_DEVICE + 1] = {};
        IrqTotals totals = {};

        FOREACH(irq, device->device->irqs) {
                states[*irq - world->host.inventory.irqs.items] = count_irq(reporter, *irq, &allowed, &totals);
                (void) count_irq(reporter, *irq, &allowed, &reporter->irqs);
                by_reason[plan_of_irq(reporter->plan, world, *irq)->reason]++;
        }
        find_device_troubles(reporter, device, &totals, by_reason);

        report_identity(doc, device);
        report_choice(reporter, doc, &device->choice, &world_match(world, device->device)->settings, true);
        doc_string(doc, "state", device_state(&totals, by_reason[REASON_SPILLED]));
        doc_string(doc, "code", device->choice.reason.code);
        doc_string(doc, "reason", device->choice.reason.text);
        doc_string(doc, "steering", device->steering);
        doc_int(doc, "irqs", totals.all);
        doc_int(doc, "queues", device->n_queues);
        doc_int(doc, "cores", topology_count_cores(&world->host.topology, unpack(device->choice.cpus)));
        doc_int(doc, "placed", totals.placed);
        doc_int(doc, "remote", totals.remote);
        doc_int(doc, "contested", totals.contested);
        doc_int(doc, "managed", totals.managed);
        doc_int(doc, "moves", (int64_t) record->moves);
        doc_real(doc, "rate", world->host.load.n_samples > 1 ? totals.rate : -1);
        /* Managed queues serve every node by design, and the admin queue alone would mislead. */
        doc_real(doc, "local_share",
                 record->served_total > 0 && totals.managed == 0
                         ? (double) record->served_local / (double) record->served_total
                         : -1);
}

static void report_unmatched_rules(const Reporter *reporter) {
        const World *world = reporter->world;

        for (size_t i = 0; i < world->matches.rules.n; i++) {
                const Rule *rule = world->rules.devices.items[i];
                const Reason *why = &world->matches.rules.items[i];

                if (why->code && !rule->settings.optional)
                        add_finding(reporter->findings, SEVERITY_FAULT, "no-match", rule->name,
                                    "Correct the selector, or add 'optional = yes'.",
                                    "%s: the rule matches nothing: %s", ORIGIN(&rule->origin), why->text);
        }
}

static void report_knobs(const Reporter *reporter) {
        Doc list = doc_array(reporter->root, "steering");

        FOREACH(knob, reporter->plan->knobs) {
                const Link *link = knob->ifindex > 0
                                           ? inventory_link_by_index(&reporter->world->host.inventory, knob->ifindex)
                                           : NULL;
                Doc entry = doc_object(list, NULL);

                doc_string(entry, "interface", link ? link->name : NULL);
                doc_string(entry, "setting", knob_kind_name(knob->kind));
                doc_known_int(entry, knob->kind == KNOB_NAPI_THREAD ? "pid" : "queue", link ? knob->number : -1);
                doc_bytes(entry, "value", knob->value);
        }
}

void report_devices(Reporter *reporter) {
        const Inventory *inventory = &reporter->world->host.inventory;
        _cleanup_free_ const char **states = calloc(inventory->irqs.n + 1, sizeof(char *));
        _cleanup_free_ const DevicePlan **plans = calloc(inventory->devices.n + 1, sizeof(DevicePlan *));
        Doc list = doc_array(reporter->root, "devices");

        if (!states || !plans) {
                *list.failed = true;
                return;
        }
        report_unmatched_rules(reporter);
        FOREACH(device, reporter->plan->devices) {
                plans[device->device->index] = device;
                report_device(reporter, doc_object(list, NULL), device, states);
        }
        report_knobs(reporter);
        if (reporter->brief)
                return;

        list = doc_array(reporter->root, "irqs");
        FOREACH(irq, inventory->irqs)
                report_irq(reporter, doc_object(list, NULL), plans[irq->device->index], irq,
                           states[irq - inventory->irqs.items]);
}
