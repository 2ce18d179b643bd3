/* SPDX-License-Identifier: MIT */
#include <sys/random.h>

#include "../client.h"
#include "../source.h"
#include "command.h"
#include "rule-text.h"
#include "trial.h"

#define COMMAND_LIMIT_MINUTES 15
#define EFFORT_PERIOD (2 * USEC_PER_SEC)
#define ERROR_LINES_SHOWN 5
#define USAGE \
        "Usage: numatunectl trial UNIT|PID OPTION... [--measure COMMAND] [--lower-is-better] [--rounds N] [--keep]"

typedef struct Trial {
        TrialOptions options;
        Kernel *kernel;
        Session session;
        TrialResult result;
} Trial;

static void trial_done(Trial *trial) {
        tried_rule_done(&trial->result.rule);
        strings_done(&trial->result.lines);
        session_done(&trial->session);
        kernel_unref(trial->kernel);
        free(trial->options.rule);
}

/* Takes "--NAME VALUE" or "--NAME=VALUE". Returns 1 if the word is that option. */
static int take_value(char ***word, const char *name, const char **ret) {
        const char *rest = startswith(**word, name);

        if (!rest || (*rest != '=' && *rest != '\0'))
                return 0;
        if (*ret)
                return log_refusal(-EINVAL, "%s is given twice.", name);
        *ret = *rest == '=' ? rest + 1 : (*word)[1] ? *++*word : NULL;
        return isempty(*ret) ? log_refusal(-EINVAL, "%s needs a value.", name) : 1;
}

/* getopt would stumble over the rule's options, which only the daemon knows. */
static int parse_options(const Ctl *ctl, TrialOptions *options) {
        uint64_t n_rounds = ROUNDS_DEFAULT;
        const char *rounds = NULL;
        size_t n_words = 0;

        options->json = ctl->json;
        options->rule = calloc(ctl->n_arguments + 1, sizeof(char *));
        if (!options->rule)
                return log_oom();

        for (char **word = ctl->arguments; *word; word++) {
                int r = take_value(&word, "--measure", &options->command) ?: take_value(&word, "--rounds", &rounds);

                if (r < 0)
                        return r;
                if (r > 0 || streq(*word, "--no-pager"))
                        continue;
                if (streq(*word, "--lower-is-better"))
                        options->lower_is_better = true;
                else if (streq(*word, "--keep"))
                        options->keep = true;
                else if (streq(*word, "--json"))
                        options->json = true;
                else if (streq(*word, "--help"))
                        return log_refusal(-EINVAL, USAGE);
                else if (!options->subject)
                        options->subject = *word;
                else
                        options->rule[n_words++] = *word;
        }

        if (isempty(options->subject) || options->subject[0] == '-' || n_words == 0)
                return log_refusal(-EINVAL, USAGE);
        if (rounds && (parse_unsigned(rounds, ROUNDS_MAX, &n_rounds) < 0 || n_rounds < ROUNDS_MIN))
                return log_refusal(-EINVAL, "--rounds %s: expected a number from %d to %d.", rounds, ROUNDS_MIN,
                                   ROUNDS_MAX);
        if (options->lower_is_better && !options->command)
                return log_refusal(-EINVAL, "--lower-is-better is about the number that --measure COMMAND prints. Give "
                                            "both, or neither.");
        options->n_rounds = n_rounds;
        return 0;
}

static void show_last_lines(OutputTail *tail) {
        const char *lines[ERROR_LINES_SHOWN];
        size_t n = 0;

        WORD_FOREACH(line, tail->text, "\r\n")
                lines[n++ % ERROR_LINES_SHOWN] = line;
        for (size_t i = n - MIN(n, ERROR_LINES_SHOWN); i < n; i++)
                log_error("  %.200s", lines[i % ERROR_LINES_SHOWN]);
}

static int read_figure(CommandRun *run, Figure *ret) {
        OutputTail *said = run->errors.size > 0 ? &run->errors : &run->output;
        const char *ending = said->size > 0 ? " Its last words were:" : "";
        int r = run->timed_out || run->status != 0 ? -ECHILD : figure_find(run->output.text, run->output.size, ret);

        if (r >= 0)
                return 0;
        if (r == -ERANGE)
                return log_refusal(r, "The last number that the command printed is not one to calculate with: %s",
                                   ret->line);

        if (run->timed_out)
                log_error("The command has not ended within %d minutes.%s", COMMAND_LIMIT_MINUTES, ending);
        else if (run->status != 0)
                log_error("The command failed with exit status %d.%s", run->status, ending);
        else if (run->errors.size > 0)
                log_error("The command printed no number. Add 2>&1 to it if the number is among its errors:");
        else
                log_error("The command printed no number.%s", ending);
        show_last_lines(said);
        return r;
}

static int run_command(Trial *trial, Figure *ret) {
        _cleanup_(command_freep) CommandRun *run = NULL;
        int r;

        r = command_start(trial->session.event, trial->options.command, COMMAND_LIMIT_MINUTES * USEC_PER_MINUTE, &run);
        if (r < 0)
                return log_error_errno(r, "Cannot start the command");
        r = session_wait(&trial->session, &run->over);
        return r < 0 ? r : read_figure(run, ret);
}

static int measure_by_command(Trial *trial, unsigned index) {
        const Figure *first = &trial->result.first;
        Figure figure;
        int r = run_command(trial, &figure);

        if (r < 0)
                return r;
        if (figure_convert(&figure, first->unit) < 0)
                return log_refusal(-EINVAL, "The command's numbers cannot be compared. It printed '%s', and now '%s'.",
                                   first->line, figure.line);
        trial->result.measured.figures[index] = figure.value;
        return 0;
}

static int take_sample(const Trial *trial, const Members *members, EffortSample *ret) {
        int r = effort_sample(trial->kernel, members, ret);

        if (r == -ENODATA)
                return log_refusal(r, "Cannot see for how long its threads run and wait: they have gone, or their "
                                      "schedstat in /proc cannot be read. --measure COMMAND does without it.");
        return r < 0 ? log_error_errno(r, "Cannot read /proc") : 0;
}

static int measure_effort(Trial *trial, const Members *members, unsigned index) {
        _cleanup_(effort_sample_done) EffortSample first = {}, second = {};
        Effort effort;
        int r;

        r = take_sample(trial, members, &first);
        if (r < 0)
                return r;
        r = session_sleep(&trial->session, EFFORT_PERIOD);
        if (r < 0)
                return r;
        r = take_sample(trial, members, &second);
        if (r < 0)
                return r;

        effort = effort_between(&first, &second);
        trial->result.running.figures[index] = effort.running;
        trial->result.waiting.figures[index] = effort.waiting;
        return 0;
}

static int measure(Trial *trial, unsigned index) {
        _cleanup_(members_done) Members members = {};
        int r = session_switch(&trial->session, order_has_rule(&trial->result.order, index), &members);

        if (r < 0)
                return r;
        return trial->options.command ? measure_by_command(trial, index) : measure_effort(trial, &members, index);
}

static int write_rule(Trial *trial) {
        TrialResult *result = &trial->result;
        ProcessStat process = {};
        uint64_t pid;
        int r;

        r = parse_unsigned(trial->options.subject, INT_MAX, &pid) < 0
                    ? 0
                    : process_read(trial->kernel, (pid_t) pid, &process);
        if (r >= 0)
                r = rule_text_begin(&result->lines, result->rule.name, process.name);
        for (size_t i = 0; r >= 0 && i < result->rule.keys.n; i++) {
                const char *key = result->rule.keys.items[i], *value = result->rule.values.items[i];

                /* The header says as much. */
                if (!streq(key, "unit") ||
                    (!streq(value, result->rule.name) && !streq_ptr(startswith(value, result->rule.name), ".service")))
                        r = rule_text_add(&result->lines, key, value);
        }
        return r < 0 ? log_oom() : 0;
}

static void conclude(const TrialOptions *options, TrialResult *result) {
        Series *const all[] = { &result->measured, &result->running, &result->waiting };

        FOREACH_ARRAY(series, all)
                (*series)->comparison = compare_sides(&result->order, (*series)->figures);
        result->verdict = options->command ? judge_figure(&result->measured.comparison, options->lower_is_better)
                                           : judge_effort(&result->running.comparison, &result->waiting.comparison);
}

static int run_rounds(Trial *trial) {
        TrialResult *result = &trial->result;
        unsigned n = order_length(&result->order);
        int r;

        r = session_begin(&trial->session, trial->options.subject, trial->options.rule, &result->rule);
        if (r < 0)
                return r;
        r = write_rule(trial);
        if (r < 0)
                return r;
        report_start(&trial->options, result);

        /* A first run finds cold caches and no connections, which would count against its side. */
        if (trial->options.command) {
                r = run_command(trial, &result->first);
                if (r < 0)
                        return r;
                report_warm_up(result);
        }
        for (unsigned i = 0; i < n; i++) {
                r = measure(trial, i);
                if (r < 0)
                        return r;
                report_measurement(&trial->options, result, i);
        }

        /* The daemon answers a switch only if the phase before it was sound, and the last has had none. */
        conclude(&trial->options, result);
        return session_switch(&trial->session, order_has_rule(&result->order, n - 1), NULL);
}

static int give_up(Trial *trial) {
        Session *session = &trial->session;

        if (session->open && session->interrupted)
                log_error("Interrupted. Putting %s back...", trial->options.subject);
        if (session_end(session, false) >= 0)
                log_error("The trial has no result. %s is back as it was.", trial->options.subject);
        return EXIT_FAILURE;
}

static int open_trial(Ctl *ctl, Trial *trial) {
        Order *order = &trial->result.order;
        int r;

        if (ctl->config)
                return log_refusal(-EINVAL, "A trial adds to the daemon's own rules, so --config has no meaning here.");
        r = client_need_daemon(ctl);
        if (r < 0)
                return r;
        r = source_fetch(ctl, STATUS_BRIEF);
        if (r < 0)
                return r;
        r = kernel_open(ctl->status->root, &trial->kernel);
        if (r < 0)
                return log_error_errno(r, "Cannot open the daemon's host");

        order->n_rounds = trial->options.n_rounds;
        if (getrandom(&order->coins, sizeof(order->coins), 0) < 0)
                return log_error_errno(negative_errno(), "Cannot draw the order of the measurements");
        return session_open(&trial->session, ctl->bus);
}

int verb_trial(Ctl *ctl) {
        _cleanup_(trial_done) Trial trial = {};
        TrialResult *result = &trial.result;
        bool keeps;
        int r;

        if (parse_options(ctl, &trial.options) < 0)
                return EXIT_USAGE;
        if (open_trial(ctl, &trial) < 0)
                return EXIT_FAILURE;
        if (run_rounds(&trial) < 0)
                return give_up(&trial);

        /* The measurements stand, whatever becomes of the rest. */
        keeps = trial.options.keep && result->verdict == VERDICT_BETTER;
        r = keeps ? session_switch(&trial.session, true, NULL) : 0;
        if (r >= 0)
                r = session_end(&trial.session, keeps);
        result->kept = r >= 0 && keeps;
        result->restored = r >= 0 && !keeps;
        return report_result(&trial.options, result) ?: r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
