/* SPDX-License-Identifier: MIT */
/* The order of a trial's measurements, and what may be concluded from them. All of this is pure.
 *
 * A round is four measurements: without, with, with, without, or the other way about. Both sides are then centred on
 * the same moment, so a steady drift drops out of the round's difference. Each second round mirrors the one before,
 * which cancels a curved drift too. A coin decides how each such pair begins, so that nothing periodic can keep step.
 *
 * Measurements that follow each other are not independent, but the differences of whole rounds nearly are. So the
 * interval is Student's, over the rounds. */
#pragma once

#include "base/macro.h"

#define ROUND_LENGTH 4
#define ROUNDS_MIN 2
#define ROUNDS_DEFAULT 6
#define ROUNDS_MAX 100
#define CONFIDENCE_PERCENT 99

typedef struct Order {
        unsigned n_rounds;
        uint64_t coins; /* A random bit for each pair of rounds. */
} Order;

typedef struct Comparison {
        double without, with; /* The means. */
        double difference;    /* With, less without. */
        double low, high;     /* Its confidence interval. */
} Comparison;

typedef enum Verdict {
        VERDICT_UNCLEAR,
        VERDICT_BETTER,
        VERDICT_WORSE,
} Verdict;

static inline unsigned order_length(const Order *order) {
        return order->n_rounds * ROUND_LENGTH;
}

bool order_has_rule(const Order *order, unsigned index);

/* Takes the figures as they were measured. */
Comparison compare_sides(const Order *order, const double figures[]);
Verdict judge_figure(const Comparison *comparison, bool lower_is_better);

/* Both are in CPUs: seconds for each second. */
Verdict judge_effort(const Comparison *running, const Comparison *waiting);
bool effort_is_negligible(const Comparison *running);

/* By how many standard errors a mean may be off, at our confidence. */
double student_quantile(unsigned degrees_of_freedom);
