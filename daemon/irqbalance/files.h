/* SPDX-License-Identifier: MIT */
/* irqbalance's files of variables, which other programs edit to keep interrupts off their CPUs. */
#pragma once

#include "irqbalance/variables.h"
#include "rules/mistakes.h"
#include "rules/write-monitor.h"

#define IRQBALANCE_FILES \
        { "/etc/default/irqbalance", "/etc/sysconfig/irqbalance" }

typedef struct FileVariable {
        char *text, *file; /* NULL if no file sets it */
        unsigned line;
} FileVariable;

/* A variable with a mistake is left out. */
typedef struct IrqbalanceFiles {
        FileVariable variables[N_VARIABLES];
        Mistakes mistakes;
} IrqbalanceFiles;

/* With a monitor, a file that is still being written is a mistake. */
int irqbalance_files_load(const Kernel *kernel, WriteMonitor *monitor, const Topology *topology, IrqbalanceFiles *ret);
/* The same for one text in memory, which must have been through textfile_clean(), and is cut up. */
int irqbalance_files_from_text(const char *path, char *text, const Topology *topology, IrqbalanceFiles *ret);
void irqbalance_files_done(IrqbalanceFiles *files);

int irqbalance_files_apply(const IrqbalanceFiles *files, const Topology *topology, Irqbalance *irqbalance, Reason *why);
/* The variable that says which CPUs are banned, if any does. */
Variable irqbalance_files_cpu_ban(const IrqbalanceFiles *files);
/* Differs when a variable does. The state file stores it. */
int64_t irqbalance_files_fingerprint(const IrqbalanceFiles *files);
