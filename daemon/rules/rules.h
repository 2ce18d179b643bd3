/* SPDX-License-Identifier: MIT */
/* The whole configuration. */
#pragma once

#include "rules/rule.h"
#include "rules/textfile.h"

#define RULES_PATH "/etc/numatune.conf"
#define INTERVAL_DEFAULT (10 * USEC_PER_SEC)

typedef VECTOR(Rule *) RuleList;

typedef struct Rules {
        Strings files;
        Strings skipped; /* in the .d folder, for their names */
        Rule *daemon;
        RuleList devices;  /* in the order written */
        RuleList services; /* sections of one name are one rule; bad ones are left out */
        Mistakes mistakes;

        bool watch;
        usec_t interval; /* 0 if not given */
        Set banned_cpus;
} Rules;

/* Reads `file` alone, or, if that is NULL, the usual files under the root. What is wrong with them
 * is no failure: it goes to `mistakes`. */
int rules_load(const Root *root, const char *file, const Topology *topology, Rules *ret);
/* Text must have been through textfile_clean(), and is cut up. rules_finish() follows the last file. */
int rules_parse(Rules *rules, const char *path, char *text, const Topology *topology);
int rules_finish(Rules *rules, const Topology *topology);
void rules_done(Rules *rules);
