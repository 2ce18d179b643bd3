/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "plan/cpus.h"
#include "report/parts.h"
#include "version.h"

#define MEASURING_TIME (600 * USEC_PER_MSEC)

const char *mode_name(Mode mode) {
        static const char *const names[] = {
                [MODE_NO_DAEMON] = "stopped", [MODE_ACTING] = "act",    [MODE_WATCHING] = "watch",
                [MODE_UNSAFE] = "watch",      [MODE_PAUSED] = "paused", [MODE_HALTED] = "halted",
        };

        return names[mode];
}

const char *advice_to_act(const Reporter *reporter) {
        static const char *const advice[] = {
                [MODE_NO_DAEMON] = "Run 'systemctl enable --now numad-tune'.",
                [MODE_ACTING] = "If this lasts, see 'numatunectl explain' and 'journalctl -u numad-tune'.",
                [MODE_WATCHING] = "Set 'mode = act' and run 'numatunectl reload'.",
                [MODE_UNSAFE] = "Correct the rules and run 'numatunectl reload'.",
                [MODE_PAUSED] = "Run 'numatunectl resume'.",
                [MODE_HALTED] = "Run 'systemctl start irqbalance'.",
        };

        return advice[reporter->status->mode];
}

void add_finding(Doc findings, Severity severity, const char *code, const char *subject, const char *advice,
                 const char *format, ...) {
        Doc finding = doc_object(findings, NULL);
        char message[1536];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);
        doc_string(finding, "severity", severity == SEVERITY_FAULT ? "fault" : "warning");
        doc_string(finding, "code", code);
        doc_string(finding, "subject", subject);
        doc_string(finding, "message", message);
        doc_string(finding, "advice", advice);
}

static void report_exclusion(Doc list, Set *left, Set cpus, const char *code, const char *text) {
        cpus = set_and(cpus, *left);
        if (set_empty(cpus))
                return;

        Doc entry = doc_object(list, NULL);
        doc_set(entry, "cpus", cpus);
        doc_string(entry, "code", code);
        doc_string(entry, "reason", text);
        *left = set_minus(*left, cpus);
}

void report_choice(const Reporter *reporter, Doc doc, const Choice *choice, const Settings *settings, bool for_irqs) {
        const Topology *topology = &reporter->world->host.topology;
        Set left = set_minus(unpack(choice->region), unpack(choice->cpus));
        Exclusion exclusions[EXCLUSIONS_MAX];
        size_t n = cpus_exclusions(reporter->world, for_irqs, choice->hard, exclusions);
        char text[800];
        Doc list;

        doc_packed(doc, "cpus", choice->cpus);
        doc_string(doc, "rule", settings_rule(settings) ? ORIGIN(&settings_rule(settings)->origin) : NULL);
        list = doc_array(doc, "keys");
        for (Key key = 0; key < N_KEYS; key++)
                if (settings_has(settings, key)) {
                        Doc entry = doc_object(list, NULL);

                        doc_string(entry, "key", key_to_string(key));
                        doc_string(entry, "value", settings_text(settings, key));
                        doc_string(entry, "origin", ORIGIN(settings_origin(settings, key)));
                }

        list = doc_array(doc, "ruled_out");
        report_exclusion(list, &left, set_minus(topology->possible, topology->online), "offline", "offline");
        for (size_t i = 0; i < n; i++)
                report_exclusion(list, &left, exclusions[i].cpus, exclusions[i].why.code, exclusions[i].why.text);
        FOREACH(reservation, reporter->plan->reservations)
                if (reservation->rule != choice->owner)
                        report_exclusion(list, &left, unpack(reservation->cpus), "exclusive",
                                         FORMAT(text, "exclusive to %s (%s)", reservation->rule->name,
                                                ORIGIN(&reservation->rule->origin)));
        report_exclusion(list, &left, left, "narrowed", "not needed, by 'cores' or 'smt'");
}

static void report_mistakes(const Reporter *reporter, const Mistakes *mistakes, const char *advice) {
        FOREACH(message, mistakes->messages)
                add_finding(reporter->findings, SEVERITY_FAULT, "bad-rule", "rules", advice, "%s", *message);
}

static void report_troubles(const Reporter *reporter) {
        const World *world = reporter->world;
        const DaemonStatus *status = reporter->status;

        report_mistakes(reporter, &world->refused_rules,
                        "The earlier rules still apply. Correct it and run 'numatunectl reload'.");
        if (world->refused_rules.n == 0)
                report_mistakes(reporter, &world->rules.mistakes,
                                world->rules.mistakes.grave
                                        ? "Nothing is moved while a mistake could hide a ban. Correct it and run "
                                          "'numatunectl reload'."
                                        : "The section is skipped. Correct it and run 'numatunectl reload'.");
        report_mistakes(reporter, &world->irqbalance.refused,
                        "irqbalance's earlier settings still apply. Correct the file.");
        report_mistakes(reporter, &world->irqbalance.files.mistakes,
                        "Nothing is moved while a mistake could hide a ban. Correct the file.");

        if (status->store_error < 0)
                add_finding(reporter->findings, SEVERITY_FAULT, "state-unsaved", "daemon", "Make room in /run.",
                            "the state cannot be saved (%s), so nothing is changed that could not be undone",
                            strerror(-status->store_error));
        if (status->irq_error < 0)
                add_finding(reporter->findings, SEVERITY_WARNING, "no-privilege", "daemon",
                            "Run numad-tune as root, on the host itself.", "interrupts cannot be moved here (%s)",
                            strerror(-status->irq_error));
}

static void report_history(const Reporter *reporter) {
        const History *history = &reporter->world->state.history;
        Doc counters = doc_object(reporter->root, "counters"), moves = doc_object(counters, "irq_moves"),
            list = doc_array(reporter->root, "history");

        for (Cause cause = 0; cause < N_CAUSES; cause++)
                doc_int(moves, cause_name(cause), (int64_t) history->irq_moves[cause]);
        doc_int(counters, "thread_moves", (int64_t) history->thread_moves);
        doc_int(counters, "refused_writes", (int64_t) history->refused_writes);
        doc_int(counters, "pages_moved", (int64_t) history->pages_moved);
        doc_int(counters, "passes", (int64_t) history->passes);
        doc_int(counters, "repairs", (int64_t) history->repairs);
        doc_int(counters, "repair_last_usec", (int64_t) history->repair_last);
        doc_int(counters, "repair_total_usec", (int64_t) history->repair_total);

        FOREACH(placement, history->placements) {
                Doc entry = doc_object(list, NULL);

                doc_int(entry, "time_usec", (int64_t) placement->time);
                doc_string(entry, "kind", placement->kind);
                doc_string(entry, "subject", placement->subject);
                doc_string(entry, "cause", cause_name(placement->cause));
                doc_string(entry, "message", placement->message);
                doc_string(entry, "detail", placement->detail);
        }
}

static void report_summary(const Reporter *reporter) {
        const IrqTotals *irqs = &reporter->irqs;
        unsigned movable = irqs->all - irqs->managed - irqs->left_alone, faults = 0;
        Doc summary = doc_object(reporter->root, "summary");
        char verdict[256];

        FIELD_FOREACH(finding, reporter->root.node, "findings")
                faults += field_is(finding, "severity", "fault");

        if (irqs->remote > 0)
                FORMAT(verdict, "Not aligned: %u of %u interrupts are on the wrong CPUs", irqs->remote, movable);
        else {
                if (faults > 0)
                        FORMAT(verdict, "%u fault%s: ", faults, plural(faults));
                else
                        FORMAT(verdict, "%s: ",
                               irqs->pending > 0 ? "Local, not yet placed"
                               : movable == 0    ? "Nothing to align"
                                                 : "Aligned");
                APPEND(verdict, "%u of %u interrupts in place", irqs->placed, movable);
        }
        if (reporter->n_services > 0)
                APPEND(verdict, ", %u of %u service%s aligned", reporter->n_services_aligned, reporter->n_services,
                       plural(reporter->n_services));

        doc_stringf(reporter->root, "verdict", "%s.", verdict);
        doc_int(summary, "faults", faults);
        doc_int(summary, "warnings", (int64_t) field_length(reporter->root.node, "findings") - faults);
        doc_int(summary, "irqs", irqs->all);
        doc_int(summary, "placed", irqs->placed);
        doc_int(summary, "pending", irqs->pending);
        doc_int(summary, "remote", irqs->remote);
        doc_int(summary, "contested", irqs->contested);
        doc_int(summary, "managed", irqs->managed);
        doc_int(summary, "left_alone", irqs->left_alone);
        doc_real(summary, "rate", reporter->world->host.load.n_samples > 1 ? irqs->rate : -1);
}

int report_build(const World *world, const DaemonStatus *status, bool brief, json_object **ret) {
        _cleanup_(plan_done) Plan plan = {};
        Reporter reporter = { world, &plan, status, brief };
        bool failed;
        int r = plan_make(world, false, &plan);

        if (r < 0)
                return r;
        reporter.root = doc_new(&failed);
        doc_string(reporter.root, "version", NUMATUNE_VERSION);
        doc_string(reporter.root, "mode", mode_name(status->mode));
        doc_string(reporter.root, "root",
                   kernel_is_live(world->host.kernel)   ? NULL
                   : kernel_root(world->host.kernel)[0] ? kernel_root(world->host.kernel)
                                                        : "/");
        doc_string(reporter.root, "config", world->config);
        doc_int(reporter.root, "interval_usec", (int64_t) world_interval(world));
        doc_int(reporter.root, "rules", (int64_t) (world->rules.devices.n + world->roster.services.n));
        reporter.findings = doc_array(reporter.root, "findings");

        report_troubles(&reporter);
        report_devices(&reporter);
        report_services(&reporter);
        report_machine(&reporter);
        report_history(&reporter);
        report_summary(&reporter);
        return doc_finish(reporter.root, ret);
}

int report_prepare(World *world, usec_t time) {
        _cleanup_(load_done) Load counts = {};
        int r = load_sample(&counts, world->host.kernel, time);

        if (r < 0)
                return r;
        FOREACH(irq, world->host.inventory.irqs)
                records_count_served(&world->state.records, &world->host, irq, world_match(world, irq->device)->node,
                                     load_of_irq(&counts, irq->number).count);
        return host_read_memory(&world->host, time);
}

static int survey_all(World *world) {
        FOREACH(service, world->roster.services)
                FOREACH(slot, service->instances) {
                        _cleanup_(pids_done) Pids pids = {};
                        Instance *instance = *slot;

                        if (instance_list_pids(instance, &pids) < 0)
                                return -ENOMEM;
                        memory_usage_done(&instance->survey);
                        FOREACH(pid, pids) {
                                int r = memory_usage_add_process(&instance->survey, world->host.kernel, *pid);

                                if (r < 0)
                                        return r;
                        }
                        instance->surveyed_at = now();
                }
        return 0;
}

static int needs_measuring(const World *world) {
        _cleanup_(plan_done) Plan plan = {};
        int r = world->roster.services.n > 0 ? plan_make(world, false, &plan) : 0;

        FOREACH(service, plan.services)
                if (service->state == SERVICE_MEASURING)
                        return 1;
        return r;
}

int report_build_alone(World *world, bool brief, json_object **ret) {
        int r = world_refresh(world, now()) ?: survey_all(world) ?: world_refresh(world, now());

        r = r ?: needs_measuring(world);
        if (r > 0) {
                usleep(MEASURING_TIME);
                r = world_refresh(world, now());
        }
        if (r < 0)
                return r;

        /* With no earlier reading, the counts are those since boot. */
        FOREACH(record, world->state.records.irqs)
                record->counted = true;
        return report_prepare(world, now()) ?: report_build(world, &(DaemonStatus){ MODE_NO_DAEMON }, brief, ret);
}
