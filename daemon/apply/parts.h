/* SPDX-License-Identifier: MIT */
/* Shared by the files that each apply a part of the plan. */
#pragma once

#include "apply/apply.h"

int irqs_note_originals(Applier *applier);
int irqs_write(Applier *applier);
int threads_note_originals(Applier *applier);
int threads_write(Applier *applier);
int steering_note_originals(Applier *applier);
int steering_write(Applier *applier);
int drop_ins_note(Applier *applier);
int drop_ins_write(Applier *applier);

/* "CPUs 4-7", or "56 CPUs" where the list would drown the sentence. */
char *describe_cpus(Set cpus, char buffer[static 64]);
#define DESCRIBE_CPUS(cpus) describe_cpus((cpus), (char[64]){})

/* One line in the journal and one entry in the history. */
int announce(const Applier *applier, const char *kind, const char *subject, Cause cause, const char *cpus,
             const char *message, const char *detail);
