/* SPDX-License-Identifier: MIT */
#include <assert.h>

#include "status/builder.h"
#include "version.h"

const char *advice_to_act(const Builder *builder) {
        static const char *const advice[] = {
                [MODE_NO_DAEMON] = "Run 'systemctl enable --now numad-tune'.",
                [MODE_ACTING] = "If this lasts, see 'numatunectl explain' and 'journalctl -u numad-tune'.",
                [MODE_WATCHING] = "Set 'mode = act' and run 'numatunectl reload'.",
                [MODE_UNSAFE] = "Correct the rules and run 'numatunectl reload'.",
                [MODE_PAUSED] = "Run 'numatunectl resume'.",
                [MODE_HALTED] = "Run 'systemctl start irqbalance'.",
        };

        assert(builder->daemon->mode < ELEMENTSOF(advice));
        return advice[builder->daemon->mode];
}

static int build_heading(const Builder *builder) {
        const Inputs *inputs = builder->inputs;
        const Kernel *kernel = inputs->host.kernel;
        Status draft = {
                .version = NUMATUNE_VERSION,
                .mode = builder->daemon->mode,
                .config = inputs->config,
                .interval_usec = inputs_interval(inputs),
                .rules = inputs->rules.devices.n + inputs->workloads.services.n,
        };

        if (!kernel_is_live(kernel))
                draft.root = kernel_root(kernel)[0] ? kernel_root(kernel) : "/";
        return record_copy(&status_type, builder->status, &draft);
}

static int add_mistakes(const Builder *builder, const Mistakes *mistakes, const char *advice) {
        FOREACH(message, mistakes->messages) {
                int r = add_fault(builder, "bad-rule", "rules", advice, "%s", *message);

                if (r < 0)
                        return r;
        }
        return 0;
}

static int find_rule_mistakes(const Builder *builder) {
        const Inputs *inputs = builder->inputs;

        if (inputs->refused_rules.n > 0)
                return add_mistakes(builder, &inputs->refused_rules,
                                    "The earlier rules still apply. Correct it and run 'numatunectl reload'.");
        return add_mistakes(builder, &inputs->rules.mistakes,
                            inputs->rules.mistakes.grave
                                    ? "Nothing is moved while a mistake could hide a ban. Correct it and run "
                                      "'numatunectl reload'."
                                    : "The section is skipped. Correct it and run 'numatunectl reload'.");
}

static int find_irqbalance_mistakes(const Builder *builder) {
        const Inputs *inputs = builder->inputs;
        int r = add_mistakes(builder, &inputs->irqbalance.refused,
                             "irqbalance's earlier settings still apply. Correct the file.");

        if (r < 0)
                return r;
        return add_mistakes(builder, &inputs->irqbalance.files.mistakes,
                            "Nothing is moved while a mistake could hide a ban. Correct the file.");
}

static int find_daemon_troubles(const Builder *builder) {
        const DaemonStatus *daemon = builder->daemon;

        if (daemon->store_error < 0) {
                int r = add_fault(builder, "state-unsaved", "daemon", "Make room in /run.",
                                  "the state cannot be saved (%s), so nothing is changed that could not be undone",
                                  strerror(-daemon->store_error));

                if (r < 0)
                        return r;
        }
        if (daemon->irq_error < 0)
                return add_warning(builder, "no-privilege", "daemon", "Run numad-tune as root, on the host itself.",
                                   "interrupts cannot be moved here (%s)", strerror(-daemon->irq_error));
        return 0;
}

static const History *history_of(const Builder *builder) {
        static const History empty = {};

        return builder->daemon->history ?: &empty;
}

static int build_counters(const Builder *builder) {
        const History *history = history_of(builder);
        StatusCounters *counters = &builder->status->counters;

        *counters = (StatusCounters){
                .thread_moves = history->thread_moves,
                .refused_writes = history->refused_writes,
                .pages_moved = history->pages_moved,
                .passes = history->passes,
                .repairs = history->repairs,
                .repair_last_usec = history->repair_last,
                .repair_total_usec = history->repair_total,
        };
        for (Cause cause = 0; cause < N_IRQ_CAUSES; cause++) {
                StatusCount draft = { cause_name(cause), history->irq_moves[cause] };
                int r = list_append(&counters->irq_moves, &status_count_type, &draft);

                if (r < 0)
                        return r;
        }
        return 0;
}

StatusPlacement status_draft_placement(const Placement *placement) {
        return (StatusPlacement){
                .time_usec = placement->time,
                .kind = placement->kind,
                .subject = placement->subject,
                .cause = cause_name(placement->cause),
                .message = placement->message,
                .detail = placement->detail,
                .action = action_name(placement->action),
                .from = placement->from,
                .to = placement->to,
        };
}

static int build_history(const Builder *builder) {
        FOREACH(placement, history_of(builder)->placements) {
                StatusPlacement draft = status_draft_placement(placement);
                int r = list_append(&builder->status->history, &status_placement_type, &draft);

                if (r < 0)
                        return r;
        }
        return 0;
}

static void describe_irqs(const StatusSummary *summary, char *verdict, size_t size) {
        unsigned movable = summary->irqs - summary->managed - summary->left_alone;

        if (summary->remote > 0) {
                text_format(verdict, size, "Not aligned: %u of %u interrupts are on the wrong CPUs", summary->remote,
                            movable);
                return;
        }
        if (summary->faults > 0)
                text_format(verdict, size, "%u fault%s", summary->faults, plural(summary->faults));
        else if (summary->pending > 0)
                text_format(verdict, size, "Local, not yet placed");
        else
                text_format(verdict, size, "%s", movable == 0 ? "Nothing to align" : "Aligned");
        text_append(verdict, size, ": %u of %u interrupts in place", summary->placed, movable);
}

static int build_verdict(const Builder *builder) {
        Status *status = builder->status;
        unsigned n_services = 0, n_aligned = 0;
        char verdict[256];

        status->summary.faults = findings_count(&status->findings, SEVERITY_FAULT);
        status->summary.warnings = findings_count(&status->findings, SEVERITY_WARNING);
        FOREACH(service, status->services) {
                n_services +=
                        service->threads > 0 && service->state != STATE_IGNORED && service->state != STATE_NO_EFFECT;
                n_aligned += service->state == STATE_ALIGNED;
        }

        describe_irqs(&status->summary, verdict, sizeof(verdict));
        if (n_services > 0)
                APPEND(verdict, ", %u of %u service%s aligned", n_aligned, n_services, plural(n_services));
        APPEND(verdict, ".");
        return record_set_text(&status->verdict, verdict);
}

int status_build(const Inputs *inputs, const PlanMemory *memory, const Plan *plan, const DaemonStatus *daemon,
                 StatusDetail detail, const Status **ret) {
        /* Findings are listed in this order, and the verdict counts them. */
        static int (*const steps[])(const Builder *) = {
                build_heading,  find_rule_mistakes, find_irqbalance_mistakes, find_daemon_troubles, build_devices,
                build_services, build_machine,      build_counters,           build_history,        build_verdict,
        };
        _cleanup_(status_discardp) Status *status = status_new(detail);
        Builder builder = { inputs, memory, plan, daemon, status };
        int r;

        if (!status)
                return -ENOMEM;
        FOREACH_ARRAY(step, steps) {
                r = (*step)(&builder);
                if (r < 0)
                        return r;
        }
        r = status_seal(status);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(status);
        return 0;
}
