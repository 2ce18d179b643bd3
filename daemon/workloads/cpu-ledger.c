/* SPDX-License-Identifier: MIT */
#include "workloads/cpu-ledger.h"

static int compare_account(const void *name, const void *account) {
        return strcmp(name, ((const CpuAccount *) account)->name);
}

void cpu_ledger_done(CpuLedger *ledger) {
        FOREACH(account, *ledger)
                free(account->name);
        vector_done(ledger);
}

int cpu_ledger_follow_rules(CpuLedger *ledger, const RuleList *rules) {
        _cleanup_(cpu_ledger_done) CpuLedger fresh = {};

        FOREACH(rule, *rules) {
                const char *name = (*rule)->name;
                const CpuAccount *known = vector_find(ledger, name, compare_account);
                CpuAccount *account;

                /* A registration may have the name of a rule in the files. */
                if (vector_find(&fresh, name, compare_account))
                        continue;
                account = vector_insert(&fresh, vector_bound(&fresh, name, compare_account));
                if (!account || replace_string(&account->name, name) < 0)
                        return -ENOMEM;
                if (known)
                        account->times = known->times;
        }
        SWAP(*ledger, fresh);
        return 0;
}

void cpu_ledger_add(CpuLedger *ledger, const Rule *rule, const CpuTimes *times) {
        CpuAccount *account = vector_find(ledger, rule->name, compare_account);

        if (account)
                cpu_times_add(&account->times, times);
}
