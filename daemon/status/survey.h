/* SPDX-License-Identifier: MIT */
/* What a report has to know and the planner does not: who else balances interrupts, and what the rule files say by now.
 *
 * It is brought up to date only when somebody asks for a report, so an interval pays nothing for it. A process is read
 * once and the files are parsed once for each change, so somebody who keeps asking pays for little more than a listing.
 */
#pragma once

#include "inputs/inputs.h"

typedef struct Rival {
        pid_t pid;
        const char *name; /* "irqbalance" or "numad" */
} Rival;

typedef VECTOR(Rival) Rivals;

typedef struct Survey {
        bool sees_all_processes; /* PID 1 is missing from a capture, and hidden by hidepid=. */
        Rivals rivals;
        Pids harmless; /* The processes that need not be read again. */

        bool knows_files;      /* The next three are known. */
        uint32_t files_stamp;  /* Of their names, sizes and times. It is 0 if they are too new to go by that. */
        uint32_t files_digest; /* Of the rules in them. */
        Mistakes mistakes;
} Survey;

void survey_done(Survey *survey);
int survey_find_rivals(Survey *survey, const Kernel *kernel);
int survey_read_files(Survey *survey, const Inputs *inputs);
/* Comments, blank lines and the names of files make no difference. */
bool survey_rules_differ(const Survey *survey, const RuleSet *loaded);

/* The name of the balancer that the process is, or NULL. */
const char *process_as_rival(const Kernel *kernel, const ProcessStat *process);
