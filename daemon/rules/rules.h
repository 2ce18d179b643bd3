/* SPDX-License-Identifier: MIT */
/* Rules: text goes in, and an immutable, typed RuleSet comes out.
 *
 * Each section of a file becomes a Rule, and so does each registration. A rule's keys are compiled once into numbers,
 * enums, Selectors and IdLists; only a value with %i is compiled again, for each instance. Rules that match the same
 * thing are merged into Settings, which is what the rest of the daemon reads. The text is kept to show to people.
 *
 * Nothing here looks at the host. All that it is told is which CPUs and nodes exist, as IdSpaces. Following a
 * selector to its devices is up to host/.
 *
 * What is wrong with a file is no failure. It is noted among the set's Mistakes, and the caller decides. */
#pragma once

#include "base/clock.h"
#include "kernel/files.h"
#include "rules/mistakes.h"
#include "rules/rule.h"
#include "rules/write-monitor.h"

#define RULES_PATH "/etc/numatune.conf"
#define INTERVAL_DEFAULT (10 * USEC_PER_SEC)

typedef VECTOR(Rule *) RuleList;

typedef struct RuleSet {
        Strings files;
        Strings skipped;   /* in the .d folder, for their names */
        Rule *daemon;      /* or NULL; the fields at the end say what it means */
        RuleList devices;  /* in the order written */
        RuleList services; /* sections of one name are one rule; bad ones are left out */
        Mistakes mistakes;

        bool watch;
        usec_t interval; /* 0 if not given */
        bool bans_cpus;
        Set banned_cpus;
        RuleOrigin ban_origin;
} RuleSet;

/* Reads `file` alone, or, if that is NULL, the usual files under the root. With a monitor, a file that is still being
 * written is a mistake. */
int rule_set_load(const Kernel *kernel, WriteMonitor *monitor, const char *file, const IdSpaces *spaces, RuleSet *ret);
/* The same for a text in memory, which must have been through textfile_clean(), and is cut up. */
int rule_set_from_text(const char *path, char *text, const IdSpaces *spaces, RuleSet *ret);
void rule_set_done(RuleSet *set);
