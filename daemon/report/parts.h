/* SPDX-License-Identifier: MIT */
/* Shared by the files that each write a part of the report. */
#pragma once

#include "report/report.h"

typedef struct IrqTotals {
        unsigned all, placed, pending, remote, contested, stuck, managed, left_alone;
        double rate;
} IrqTotals;

typedef struct Reporter {
        const World *world;
        const Plan *plan;
        const DaemonStatus *status;
        bool brief;
        Doc root, findings;
        IrqTotals irqs;
        unsigned n_services, n_services_aligned;
} Reporter;

/* What to do about something that the daemon would put right if it were acting. */
const char *advice_to_act(const Reporter *reporter);

/* The CPUs, the rule and its keys, and what was ruled out. */
void report_choice(const Reporter *reporter, Doc doc, const Choice *choice, const Settings *settings, bool for_irqs);
void report_devices(Reporter *reporter);
void report_services(Reporter *reporter);
void report_machine(const Reporter *reporter);
