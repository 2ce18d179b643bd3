/* SPDX-License-Identifier: MIT */
/* Puts a Rule together, key by key. These give -EINVAL with what was expected. */
#pragma once

#include "rules/rule.h"

/* Goes through one section or one command line. */
typedef struct RuleBuilder {
        Rule *rule;
        const IdSpaces *spaces;
        RuleOrigin origin;      /* of the next key */
        const char *policy_key; /* the name of the memory policy given so far */
        bool has_last_nodes;
        Key last_nodes;  /* the key that "same" repeats */
        bool in_numactl; /* the keys come from the value of `numactl` */
} RuleBuilder;

int rule_new(RuleKind kind, const char *name, const RuleOrigin *origin, Rule **ret, Reason *why);
/* A NULL text is a key that stands alone. */
int rule_assign(RuleBuilder *builder, const char *name, const char *text, Reason *why);
/* Fills in the defaults and the typed fields, once all of the keys are there. */
int rule_finish(Rule *rule, Reason *why);
