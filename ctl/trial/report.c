/* SPDX-License-Identifier: MIT */
#include <math.h>

#include "../json-output.h"
#include "../output.h"
#include "trial.h"

#define SIGNIFICANT_DIGITS 4
#define DECIMALS_MAX 9
#define CPU_DECIMALS 3
#define CPU_UNIT " CPUs"

/* How the figures of one comparison are written, so that they line up. */
typedef struct Notation {
        int decimals;
        const char *unit;
} Notation;

static const Notation in_cpus = { CPU_DECIMALS, CPU_UNIT };

static Notation notation_for(double size, const char *unit) {
        int decimals = size == 0 ? 0 : SIGNIFICANT_DIGITS - 1 - (int) floor(log10(fabs(size)));

        return (Notation){ MIN(MAX(decimals, 0), DECIMALS_MAX), unit };
}

static const char *side_name(bool with_rule) {
        return with_rule ? "with" : "without";
}

void report_start(const TrialOptions *options, const TrialResult *result) {
        log_info("Trying the rule on %s%s%.200s: %u rounds of %d measurements.", result->rule.name,
                 isempty(result->rule.cpus) ? "" : ", with CPUs ", result->rule.cpus, result->order.n_rounds,
                 ROUND_LENGTH);
        if (!options->command)
                log_info("Comparing its CPU time and waiting, which is weaker than --measure COMMAND.");
}

void report_warm_up(const TrialResult *result) {
        Notation notation = notation_for(result->first.value, result->first.unit);

        log_info("Warm-up, not counted: %.*f%s, from \"%s\"", notation.decimals, result->first.value, notation.unit,
                 result->first.line);
}

void report_measurement(const TrialOptions *options, const TrialResult *result, unsigned index) {
        Notation notation = notation_for(result->measured.figures[index], result->first.unit);
        char step[64];

        FORMAT(step, "%3u/%u  %-7s", index + 1, order_length(&result->order),
               side_name(order_has_rule(&result->order, index)));
        if (options->command)
                log_info("%s  %.*f%s", step, notation.decimals, result->measured.figures[index], notation.unit);
        else
                log_info("%s  running %.*f, waiting %.*f" CPU_UNIT, step, CPU_DECIMALS, result->running.figures[index],
                         CPU_DECIMALS, result->waiting.figures[index]);
}

/* NaN where a percentage would say nothing. */
static double percent_of(double difference, const Comparison *comparison) {
        return comparison->without != 0 ? 100 * difference / fabs(comparison->without) : NAN;
}

static void print_comparison(const Comparison *sides, Notation notation, bool with_percent) {
        const char *unit = notation.unit;
        int n = notation.decimals;

        printf("  Without the rule  %.*f%s\n", n, sides->without, unit);
        printf("  With the rule     %.*f%s\n", n, sides->with, unit);
        printf("  Difference        %+.*f%s", n, sides->difference, unit);
        if (with_percent)
                printf(" (%+.1f%%)", percent_of(sides->difference, sides));
        printf("\n  %d%% confidence    %+.*f to %+.*f%s", CONFIDENCE_PERCENT, n, sides->low, n, sides->high, unit);
        if (with_percent)
                printf(" (%+.1f%% to %+.1f%%)", percent_of(sides->low, sides), percent_of(sides->high, sides));
        puts("\n");
}

static void print_figures(const TrialOptions *options, const TrialResult *result) {
        const Comparison *measured = &result->measured.comparison, *running = &result->running.comparison;

        if (options->command) {
                printf("The command's number (%s is better):\n", options->lower_is_better ? "lower" : "higher");
                print_comparison(measured,
                                 notation_for(fmax(fabs(measured->with), fabs(measured->without)), result->first.unit),
                                 measured->without != 0);
                return;
        }
        puts("Running on a CPU:");
        print_comparison(running, in_cpus, running->without > 0 && !effort_is_negligible(running));
        puts("Waiting for a CPU:");
        print_comparison(&result->waiting.comparison, in_cpus, false);
}

static void print_verdict(const TrialOptions *options, const TrialResult *result) {
        const char *name = ESCAPE(result->rule.name);

        if (result->verdict == VERDICT_BETTER)
                print_folded(TONE_GOOD, "", "Better: %s does better with the rule.", name);
        else if (result->verdict == VERDICT_WORSE)
                print_folded(TONE_BAD, "", "Worse: %s does worse with the rule.", name);
        else
                print_folded(TONE_WARNING, "", "No clear difference: %s.",
                             !options->command && effort_is_negligible(&result->running.comparison)
                                     ? "the service was nearly idle. Try again under load"
                                     : "the noise could explain it. More rounds or a steadier load can show a smaller "
                                       "effect");
        if (!options->command)
                print_folded(TONE_PLAIN, "",
                             "This goes by CPU time and waiting alone, which is weaker than measuring the work that "
                             "gets done. --measure COMMAND does that.");
}

static void print_outcome(const TrialOptions *options, const TrialResult *result) {
        const char *name = ESCAPE(result->rule.name);

        if (result->kept)
                print_folded(TONE_PLAIN, "", "The rule is registered until the next boot.");
        else if (result->restored)
                print_folded(TONE_PLAIN, "", "%s is back as it was%s.", name,
                             options->keep ? ". The rule is not registered, because it was not better" : "");
        puts(result->verdict == VERDICT_BETTER ? "To keep the rule for good, put this in /etc/numatune.conf:\n"
                                               : "The rule was:\n");
        FOREACH(line, result->lines)
                puts(*line);
}

static void doc_number(Doc doc, const char *key, double value) {
        char text[32];
        _cleanup_(json_object_putp) json_object *number =
                isfinite(value) ? json_object_new_double_s(value, FORMAT(text, "%.15g", value)) : NULL;

        *doc.failed |= isfinite(value) && !number;
        doc_share(doc, key, number);
}

static void write_series(Doc doc, const char *key, const Order *order, const Series *series, const char *unit) {
        const Comparison *sides = series ? &series->comparison : NULL;

        if (!series) {
                doc_share(doc, key, NULL);
                return;
        }
        doc = doc_object(doc, key);
        doc_string(doc, "unit", isempty(unit) ? NULL : unit);
        doc_number(doc, "without", sides->without);
        doc_number(doc, "with", sides->with);
        doc_number(doc, "difference", sides->difference);
        doc_number(doc, "low", sides->low);
        doc_number(doc, "high", sides->high);
        doc_number(doc, "percent", percent_of(sides->difference, sides));
        doc = doc_array(doc, "figures");
        for (unsigned i = 0; i < order_length(order); i++)
                doc_number(doc, NULL, series->figures[i]);
}

static void write_rule(Doc doc, const Strings *lines) {
        _cleanup_free_ char *text = NULL;
        size_t size = 1;
        char *end;

        FOREACH(line, *lines)
                size += strlen(*line) + 1;
        text = end = calloc(size, 1);
        *doc.failed |= !text;
        if (!text)
                return;
        FOREACH(line, *lines)
                end = stpcpy(stpcpy(end, *line), "\n");
        doc_bytes(doc, "rule", text);
}

static int print_as_json(const TrialOptions *options, const TrialResult *result) {
        static const char *const verdicts[] = {
                [VERDICT_UNCLEAR] = "no-clear-difference", [VERDICT_BETTER] = "better", [VERDICT_WORSE] = "worse"
        };
        const Order *order = &result->order;
        bool failed;
        Doc doc = doc_new(&failed), sides;

        doc_string(doc, "name", result->rule.name);
        doc_string(doc, "verdict", verdicts[result->verdict]);
        write_rule(doc, &result->lines);
        doc_string(doc, "cpus", isempty(result->rule.cpus) ? NULL : result->rule.cpus);
        doc_bool(doc, "kept", result->kept);
        doc_bool(doc, "restored", result->restored);
        doc_string(doc, "command", options->command);
        doc_bool(doc, "lower_is_better", options->lower_is_better || !options->command);
        doc_int(doc, "rounds", order->n_rounds);
        doc_number(doc, "confidence", CONFIDENCE_PERCENT / 100.0);
        sides = doc_array(doc, "order");
        for (unsigned i = 0; i < order_length(order); i++)
                doc_string(sides, NULL, side_name(order_has_rule(order, i)));
        write_series(doc, "measured", order, options->command ? &result->measured : NULL, result->first.unit);
        write_series(doc, "running", order, options->command ? NULL : &result->running, "CPUs");
        write_series(doc, "waiting", order, options->command ? NULL : &result->waiting, "CPUs");
        return print_doc(doc);
}

int report_result(const TrialOptions *options, const TrialResult *result) {
        if (options->json)
                return print_as_json(options, result);
        putchar('\n');
        print_figures(options, result);
        print_verdict(options, result);
        putchar('\n');
        print_outcome(options, result);
        return EXIT_SUCCESS;
}
