/* SPDX-License-Identifier: MIT */
/* Plays seeded trials through the real order and the real verdict, and prints how often each verdict came. */

#include <math.h>

#include "test.h"
#include "trial/statistics.h"

#define N_TRIALS 5000
#define LEVEL 1000.0
#define NOISE 0.03

typedef struct Random {
        unsigned short state[3];
} Random;

/* All sizes are parts of the level. */
typedef struct World {
        const char *name;
        double linear, curved; /* Over the whole trial. */
        double warming;        /* A deficit at the start, which fades within a few measurements. */
        double walk;           /* The deviation of each step. */
        double memory;         /* How much of its noise a measurement hands to the next. */
        double wave;           /* Its period is that of a round, which is the worst. */
        double step;           /* At a random moment. */
        double switching;      /* Lost by the first measurement after a switch, on either side. */
        double stalls;         /* The chance that a measurement loses a third. */
        double grain;          /* Figures are rounded to this. */
        bool skewed;
        bool hides_gain; /* Its disturbances are no longer "3% of noise". */
} World;

static const World worlds[] = {
        { "noise alone" },
        { "linear drift", .linear = 0.3 },
        { "curved drift", .curved = 0.3 },
        { "warming up", .warming = 0.1 },
        { "random walk", .walk = 0.01 },
        { "fast random walk", .walk = 0.05, .hides_gain = true },
        { "correlated noise", .memory = 0.8 },
        { "skewed noise", .skewed = true },
        { "skewed, drift and walk", .linear = -0.2, .curved = 0.1, .walk = 0.01, .skewed = true },
        { "a step", .step = 0.2, .hides_gain = true },
        { "a wave", .wave = 0.05, .hides_gain = true },
        { "a cost of switching", .switching = 0.03 },
        { "stalls", .stalls = 0.05, .hides_gain = true },
        { "coarse figures", .grain = 0.1, .hides_gain = true },
};

static double uniform(Random *random) {
        return erand48(random->state);
}

static double normal(Random *random) {
        double radius = sqrt(-2 * log(1 - uniform(random)));

        return radius * cos(2 * M_PI * uniform(random));
}

/* Its mean is 0 and its deviation 1. The skewed kind is log-normal. */
static double draw_noise(const World *world, Random *random) {
        return world->skewed ? (exp(normal(random)) - exp(0.5)) / sqrt(M_E * (M_E - 1)) : normal(random);
}

static Comparison play(const World *world, unsigned n_rounds, double gain, Random *random) {
        Order order = { n_rounds, (uint64_t) nrand48(random->state) << 31 | nrand48(random->state) };
        double noise = draw_noise(world, random), walked = 0, phase = 2 * M_PI * uniform(random);
        double step_at = uniform(random), offset = uniform(random), figures[ROUNDS_MAX * ROUND_LENGTH];
        bool had_rule = true;

        for (unsigned i = 0; i < order_length(&order); i++) {
                double time = (double) i / (order_length(&order) - 1), level;
                bool has_rule = order_has_rule(&order, i);

                walked += world->walk * normal(random);
                noise = world->memory * noise + sqrt(1 - pow(world->memory, 2)) * draw_noise(world, random);
                level = 1 + world->linear * time + world->curved * pow(2 * time - 1, 2) -
                        world->warming * exp(-(double) i / 4) + walked + (time > step_at ? world->step : 0) +
                        world->wave * sin(phase + 2 * M_PI * i / ROUND_LENGTH);
                level *= (has_rule ? 1 + gain : 1) * (1 + NOISE * noise);
                level *= TAKE(had_rule, has_rule) != has_rule ? 1 - world->switching : 1;
                level *= uniform(random) < world->stalls ? 2.0 / 3 : 1;
                figures[i] = LEVEL * (world->grain > 0 ? floor(level / world->grain + offset) * world->grain : level);
        }
        return compare_sides(&order, figures);
}

static double percent_judged(const World *world, unsigned n_rounds, double gain, Verdict verdict) {
        Random random = { { 13, n_rounds, world - worlds } };
        unsigned n = 0;

        for (unsigned i = 0; i < N_TRIALS; i++) {
                Comparison comparison = play(world, n_rounds, gain, &random);

                n += judge_figure(&comparison, false) == verdict;
        }
        return 100.0 * n / N_TRIALS;
}

static void test_a_rule_without_effect_is_seldom_judged(void **state) {
        static const unsigned rounds[] = { ROUNDS_MIN, 3, ROUNDS_DEFAULT, 20 };

        FOREACH_ARRAY(world, worlds) {
                char line[128];

                FORMAT(line, "%-24s", world->name);
                FOREACH_ARRAY(n, rounds) {
                        double wrong = 100 - percent_judged(world, *n, 0, VERDICT_UNCLEAR);

                        APPEND(line, "  %2u rounds: %.2f%%", *n, wrong);
                        if (wrong > (*n == ROUNDS_DEFAULT ? 2.5 : 5))
                                fail_msg("%s", line);
                }
                print_message("%s\n", line);
        }
}

static void test_a_gain_of_a_tenth_is_found(void **state) {
        FOREACH_ARRAY(world, worlds) {
                double found = percent_judged(world, ROUNDS_DEFAULT, 0.1, VERDICT_BETTER);

                print_message("%-24s  found: %.1f%%\n", world->name, found);
                assert_true(found >= 90 || world->hides_gain);
                assert_true(percent_judged(world, ROUNDS_DEFAULT, 0.1, VERDICT_WORSE) < 0.1);
        }
        assert_true(percent_judged(&worlds[0], ROUNDS_DEFAULT, -0.1, VERDICT_WORSE) >= 90);
}

static void test_the_interval_holds_the_true_difference(void **state) {
        Random random = { { 7 } };
        unsigned n_held = 0;

        for (unsigned i = 0; i < N_TRIALS; i++) {
                Comparison comparison = play(&worlds[0], ROUNDS_DEFAULT, 0.1, &random);

                n_held += comparison.low <= 0.1 * LEVEL && 0.1 * LEVEL <= comparison.high;
        }
        assert_true(n_held >= N_TRIALS / 100 * CONFIDENCE_PERCENT);
}

static void test_the_order_cancels_drift_without_noise(void **state) {
        for (uint64_t coins = 0; coins < 8; coins++) {
                Order order = { ROUNDS_DEFAULT, coins };
                double drifting[ROUNDS_DEFAULT * ROUND_LENGTH], gaining[ELEMENTSOF(drifting)];
                Comparison comparison;

                for (unsigned i = 0; i < order_length(&order); i++) {
                        drifting[i] = 0.1 + 0.7 * i;
                        gaining[i] = 100 + 3 * i + i * i + (order_has_rule(&order, i) ? 5 : 0);
                }
                comparison = compare_sides(&order, drifting);
                assert_int_equal(judge_figure(&comparison, false), VERDICT_UNCLEAR);
                assert_true(fabs(compare_sides(&order, gaining).difference - 5) < 1e-9);
        }
}

/* Integrates Student's density up to each quantile. */
static void test_the_quantiles_are_students(void **state) {
        for (unsigned n = 1; n < ROUNDS_MAX; n++) {
                double scale = exp(lgamma((n + 1) / 2.0) - lgamma(n / 2.0)) / sqrt(n * M_PI);
                double width = student_quantile(n) / 10000, percent = 0;

                for (unsigned i = 0; i < 10000; i++)
                        percent += 200 * scale * pow(1 + pow((i + 0.5) * width, 2) / n, -(n + 1.0) / 2) * width;
                assert_true(percent > CONFIDENCE_PERCENT - 0.002);
                assert_true(percent < CONFIDENCE_PERCENT + (n <= 30 ? 0.002 : 0.3));
        }
}

static Comparison change(double without, double with, double margin) {
        return (Comparison){ without, with, with - without, with - without - margin, with - without + margin };
}

static void test_less_cpu_time_is_better_unless_the_service_starves(void **state) {
        const struct {
                Comparison running, waiting;
                Verdict verdict;
        } cases[] = {
                { change(4, 1, 0.1), change(0, 3, 0.1), VERDICT_WORSE },
                { change(4, 1, 0.1), change(0, 1, 2), VERDICT_UNCLEAR },
                { change(4, 3.9, 0.01), change(0, 0.1, 0.01), VERDICT_WORSE },
                { change(0.5, 1, 0.1), change(0.5, 0, 0.1), VERDICT_BETTER },
                { change(2, 1.8, 0.05), change(0.01, 0.02, 0.001), VERDICT_BETTER },
                { change(2, 2.2, 0.05), change(0.02, 0.01, 0.001), VERDICT_WORSE },
                { change(2, 1.9, 0.2), change(0.01, 0.01, 0.01), VERDICT_UNCLEAR },
                { change(0.002, 0.001, 0.0001), change(0, 0, 0), VERDICT_UNCLEAR },
        };

        FOREACH_ARRAY(one, cases)
                assert_int_equal(judge_effort(&one->running, &one->waiting), one->verdict);
}

static void test_two_series_do_not_double_the_false_verdicts(void **state) {
        Random random = { { 11 } };
        unsigned n_judged = 0;

        for (unsigned i = 0; i < N_TRIALS; i++) {
                Comparison running = play(&worlds[1], ROUNDS_DEFAULT, 0, &random);
                Comparison waiting = play(&worlds[1], ROUNDS_DEFAULT, 0, &random);

                n_judged += judge_effort(&running, &waiting) != VERDICT_UNCLEAR;
        }
        assert_in_range(n_judged, 0, N_TRIALS / 100);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_rule_without_effect_is_seldom_judged),
                cmocka_unit_test(test_a_gain_of_a_tenth_is_found),
                cmocka_unit_test(test_the_interval_holds_the_true_difference),
                cmocka_unit_test(test_the_order_cancels_drift_without_noise),
                cmocka_unit_test(test_the_quantiles_are_students),
                cmocka_unit_test(test_less_cpu_time_is_better_unless_the_service_starves),
                cmocka_unit_test(test_two_series_do_not_double_the_false_verdicts),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
