/* SPDX-License-Identifier: MIT */
/* The CPU times of each service rule, by its name. Workloads come and go, and what they have used stays here. */
#pragma once

#include "rules/rules.h"
#include "workloads/cpu-meter.h"

typedef struct CpuAccount {
        char *name;
        CpuTimes times;
} CpuAccount;

typedef VECTOR(CpuAccount) CpuLedger; /* By name. */

void cpu_ledger_done(CpuLedger *ledger);
/* Leaves an account for each of these rules, and no other. */
int cpu_ledger_follow_rules(CpuLedger *ledger, const RuleList *rules);
void cpu_ledger_add(CpuLedger *ledger, const Rule *rule, const CpuTimes *times);
