/* SPDX-License-Identifier: MIT */
/* Findings about the host as a whole: its rule files, who balances its interrupts, and its nodes. */

#include "status/builder.h"

#define FOREIGN_SHARE_NOTICED 0.03

static int add_mistakes(const Builder *builder, const Mistakes *mistakes, const char *advice) {
        FOREACH(message, mistakes->messages) {
                int r = add_fault(builder, "bad-rule", "rules", advice, "%s", *message);

                if (r < 0)
                        return r;
        }
        return 0;
}

/* Those of the last load, whether or not it was refused. */
static const Mistakes *known_mistakes(const Inputs *inputs) {
        return inputs->refused_rules.n > 0 ? &inputs->refused_rules : &inputs->rules.mistakes;
}

static int find_loaded_mistakes(const Builder *builder) {
        const Inputs *inputs = builder->inputs;
        const char *advice = "The section is skipped. Correct it and run 'numatunectl reload'.";

        if (inputs->refused_rules.n > 0)
                advice = "The earlier rules still apply. Correct it and run 'numatunectl reload'.";
        else if (inputs->rules.mistakes.grave)
                advice = "Nothing is moved while a mistake could hide a ban. Correct it and run 'numatunectl reload'.";
        return add_mistakes(builder, known_mistakes(inputs), advice);
}

static int find_changed_files(const Builder *builder) {
        const Survey *survey = builder->survey;

        FOREACH(message, survey->mistakes.messages) {
                int r = strings_contain(&known_mistakes(builder->inputs)->messages, *message)
                                ? 0
                                : add_fault(builder, "bad-rule", "rules",
                                            "Correct it before the next reload or restart.", "%s", *message);

                if (r < 0)
                        return r;
        }
        if (!survey_rules_differ(survey, &builder->inputs->rules))
                return 0;
        return add_warning(builder, "rules-changed", "rules",
                           survey->mistakes.n > 0 ? "Correct the files, and run 'numatunectl reload' to apply them."
                                                  : "Run 'numatunectl reload' to apply them; 'numatunectl plan' shows "
                                                    "what that would move.",
                           "the rule files differ from the rules that numad-tune has loaded");
}

int find_rule_troubles(const Builder *builder) {
        const IrqbalanceSettings *irqbalance = &builder->inputs->irqbalance;
        int r;

        r = find_loaded_mistakes(builder);
        if (r < 0)
                return r;
        r = find_changed_files(builder);
        if (r < 0)
                return r;
        r = add_mistakes(builder, &irqbalance->refused, "irqbalance's earlier settings still apply. Correct the file.");
        if (r < 0)
                return r;
        return add_mistakes(builder, &irqbalance->files.mistakes,
                            "Nothing is moved while a mistake could hide a ban. Correct the file.");
}

int find_daemon_troubles(const Builder *builder) {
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

/* Beside a daemon that moves nothing, they do no harm. */
static int find_rivals(const Builder *builder) {
        FOREACH(rival, builder->survey->rivals) {
                char advice[128];
                int r;

                if (!mode_has_rival(builder->daemon->mode, rival->name))
                        continue;
                FORMAT(advice, "Run 'systemctl disable --now %s', or stop that process.", rival->name);
                r = add_warning(builder, "rival", rival->name, advice,
                                "%s is running (PID %d), and it and numad-tune undo each other's work", rival->name,
                                rival->pid);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Without an answer from a daemon: whether one may be acting all the same. A snapshot does not tell. */
static int daemon_may_act(const Host *host) {
        long pid;
        int r = kernel_read_number(host->kernel, &pid, PID_PATH);

        if (r != FACT_FOUND)
                return r < 0 ? r : !!host->facts;
        return !kernel_is_live(host->kernel) || kernel_exists(host->kernel, "proc/%ld", pid);
}

static int find_lack_of_balancer(const Builder *builder) {
        static const char *const states[] = {
                [MODE_NO_DAEMON] = "is not running either",
                [MODE_WATCHING] = "only watches",
                [MODE_UNSAFE] = "only watches",
                [MODE_PAUSED] = "is paused",
                [MODE_HALTED] = "leaves them alone",
        };
        const Status *status = builder->status;
        int r;

        if (status->mode == MODE_ACTING || !builder->survey->sees_all_processes || status->cpus.n < 2 ||
            status_movable_irqs(status) == 0)
                return 0;
        FOREACH(rival, builder->survey->rivals)
                if (streq(rival->name, "irqbalance"))
                        return 0;
        r = status->mode == MODE_NO_DAEMON ? daemon_may_act(&builder->inputs->host) : false;
        if (r != 0)
                return MIN(r, 0);
        return add_warning(builder, "no-balancer", "daemon", advice_to_act(builder),
                           "nothing balances interrupts: irqbalance is not running, and numad-tune %s",
                           states[status->mode]);
}

static int find_full_nodes(const Builder *builder) {
        FOREACH(node, builder->status->nodes) {
                char subject[32];
                int r;

                if (node->foreign_share <= FOREIGN_SHARE_NOTICED)
                        continue;
                FORMAT(subject, "node %d", node->node);
                r = add_warning(
                        builder, "node-full", subject, "Move work to another node, or interleave its largest consumer.",
                        "%s has been full: since boot, %.0f%% of the allocations meant for it went to other nodes",
                        subject, node->foreign_share * 100);
                if (r < 0)
                        return r;
        }
        return 0;
}

int find_host_troubles(const Builder *builder) {
        int r;

        r = find_rivals(builder);
        if (r < 0)
                return r;
        r = find_lack_of_balancer(builder);
        if (r < 0)
                return r;
        return find_full_nodes(builder);
}
