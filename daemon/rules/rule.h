/* SPDX-License-Identifier: MIT */
/* One section of the configuration, or one registration. A Rule is immutable once it is compiled, and counted, so
 * whatever holds one cannot dangle. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "rules/settings.h"

struct Rule {
        RuleKind kind;
        char *name; /* a [device]'s is the text of its selectors */
        RuleOrigin origin;
        bool registered;
        bool watched; /* mode = watch: the host is to be as it would be without this rule. */

        /* What a [device] matches. */
        Selectors devices;
        /* What a [service] matches. The texts are globs, or NULL. */
        struct {
                const char *unit, *process, *cgroup, *threads;
                pid_t pid;
                uint64_t pid_start;
        } match;
        char *lineage; /* marks the processes that descend from one that `process` or a PID matched */

        Settings settings; /* its own keys alone */

        /* The rest is private to rules/. */
        atomic_uint n_refs;
        Value *values[N_KEYS];
        Strings files; /* those that its origins point to */
        bool broken;
};

/* Both take NULL. They change only the count, so they accept a const Rule. */
Rule *rule_ref(const Rule *rule);
Rule *rule_unref(const Rule *rule);
DEFINE_CLEANUP(Rule *, rule_unref)

/* Those of its keys, and of a [device]'s header. */
SelectorKinds rule_selector_kinds(const Rule *rule);

/* Compiles a registration. A `pid` of 0 registers the unit `name`. Gives -EINVAL with a reason. */
int rule_from_options(const char *name, pid_t pid, uint64_t start, const Strings *options, const IdSpaces *spaces,
                      Rule **ret, Reason *why);
