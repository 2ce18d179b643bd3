/* SPDX-License-Identifier: MIT */
#include <math.h>

#include "statistics.h"

/* A difference below this part of the figures is the arithmetic's own. */
#define ROUNDING 1e-12
/* A change in waiting matters from this part of the CPU time on. */
#define WAITING_THAT_MATTERS 0.05
#define NEGLIGIBLE_CPUS 0.01

_Static_assert(ROUNDS_MAX <= 2 * 64, "each pair of rounds has a coin");

bool order_has_rule(const Order *order, unsigned index) {
        unsigned round = index / ROUND_LENGTH, place = index % ROUND_LENGTH;
        bool begins_with_rule = (order->coins >> (round / 2) & 1) != round % 2;

        return begins_with_rule == (place == 0 || place == ROUND_LENGTH - 1);
}

double student_quantile(unsigned degrees_of_freedom) {
        /* Past the table, its last value gives an interval that is at most 5% too wide. */
        static const double quantiles[] = { 63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169,
                                            3.106,  3.055, 3.012, 2.977, 2.947, 2.921, 2.898, 2.878, 2.861, 2.845,
                                            2.831,  2.819, 2.807, 2.797, 2.787, 2.779, 2.771, 2.763, 2.756, 2.750 };

        assert(degrees_of_freedom > 0);
        return quantiles[MIN(degrees_of_freedom, ELEMENTSOF(quantiles)) - 1];
}

static double difference_of_round(const Order *order, const double figures[], unsigned first) {
        double outer = figures[first] + figures[first + 3], inner = figures[first + 1] + figures[first + 2];

        return (order_has_rule(order, first) ? outer - inner : inner - outer) / 2;
}

Comparison compare_sides(const Order *order, const double figures[]) {
        double n = order->n_rounds, between = 0, within = 0, margin;
        Comparison result = {};

        assert(order->n_rounds >= ROUNDS_MIN && order->n_rounds <= ROUNDS_MAX);

        for (unsigned i = 0; i < order_length(order); i++)
                *(order_has_rule(order, i) ? &result.with : &result.without) += figures[i] / (2 * n);
        result.difference = result.with - result.without;
        if (fabs(result.difference) <= ROUNDING * fabs(result.without))
                result.difference = 0;

        for (unsigned first = 0; first < order_length(order); first += ROUND_LENGTH) {
                between += pow(difference_of_round(order, figures, first) - result.difference, 2) / (n - 1);
                within += pow(figures[first + 1] - figures[first + 2], 2) / (2 * n);
        }

        /* A few rounds can agree by chance, above all if the figures are coarse. But their differences cannot vary
         * less than one measurement does, and the two in the middle of each round show how much that is. */
        margin = student_quantile(order->n_rounds - 1) * sqrt(fmax(between, within) / n);
        result.low = result.difference - margin;
        result.high = result.difference + margin;
        return result;
}

Verdict judge_figure(const Comparison *comparison, bool lower_is_better) {
        if (comparison->low > 0)
                return lower_is_better ? VERDICT_WORSE : VERDICT_BETTER;
        if (comparison->high < 0)
                return lower_is_better ? VERDICT_BETTER : VERDICT_WORSE;
        return VERDICT_UNCLEAR;
}

bool effort_is_negligible(const Comparison *running) {
        return fmax(running->with, running->without) < NEGLIGIBLE_CPUS;
}

/* A service that starves uses less CPU time too, so that counts only while the waiting stays about the same. */
Verdict judge_effort(const Comparison *running, const Comparison *waiting) {
        if (effort_is_negligible(running))
                return VERDICT_UNCLEAR;
        if (fabs(waiting->difference) >= WAITING_THAT_MATTERS * running->without ||
            (running->difference * waiting->difference < 0 &&
             fabs(waiting->difference) > fabs(running->difference) / 2))
                return judge_figure(waiting, true);
        return judge_figure(running, true);
}
