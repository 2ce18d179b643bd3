/* SPDX-License-Identifier: MIT */
/* `numatunectl trial`. The daemon puts the rule on and takes it off, and alone undoes it. This side measures, in the
 * order that statistics.h gives, and reports. */
#pragma once

#include "figure.h"
#include "session.h"
#include "statistics.h"

typedef struct TrialOptions {
        const char *subject;
        char **rule; /* Up to a NULL. */
        const char *command;
        bool lower_is_better, keep, json;
        unsigned n_rounds;
} TrialOptions;

typedef struct Series {
        double figures[ROUNDS_MAX * ROUND_LENGTH];
        Comparison comparison;
} Series;

typedef struct TrialResult {
        TriedRule rule;
        Strings lines; /* The rule, for a file. */
        Order order;
        Figure first;            /* Of the warm-up. All others are in its unit. */
        Series measured;         /* With a command. */
        Series running, waiting; /* Without one. */
        Verdict verdict;
        bool kept;
        bool restored; /* The host is as it was. */
} TrialResult;

/* Progress goes to standard error. */
void report_start(const TrialOptions *options, const TrialResult *result);
void report_warm_up(const TrialResult *result);
void report_measurement(const TrialOptions *options, const TrialResult *result, unsigned index);
/* Returns an exit status. */
int report_result(const TrialOptions *options, const TrialResult *result);
