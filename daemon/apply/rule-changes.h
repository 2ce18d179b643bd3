/* SPDX-License-Identifier: MIT */
/* Tells the journal which rules and registrations have come, changed and gone. */
#pragma once

#include "apply/placement.h"

typedef struct History History;

typedef struct KnownRegistration {
        Rule *rule;
        usec_t since;
} KnownRegistration;

/* What the journal last heard of. */
typedef struct KnownRules {
        bool started;
        RuleList files;
        VECTOR(KnownRegistration) registrations;
} KnownRules;

void known_rules_done(KnownRules *known);

/* The first call takes the rules as they are, and says nothing. `cause` is that of the command that has just run, or
 * CAUSE_PROCESS if none has: then a registration can only have ended with its processes. */
int history_follow_registrations(History *history, const Inputs *inputs, Cause cause);
int history_note_reload(History *history, const Inputs *inputs);
