/* SPDX-License-Identifier: MIT */
/* irqbalance's settings, which other programs edit to keep interrupts off their CPUs. */
#pragma once

#include "host/inventory.h"
#include "host/topology.h"
#include "rules/irqbalance-flags.h"
#include "rules/textfile.h"

#define IRQBALANCE_FILES \
        { "/etc/default/irqbalance", "/etc/sysconfig/irqbalance" }

typedef enum Variable {
        VARIABLE_MASK,
        VARIABLE_LIST,
        VARIABLE_ARGS,
        VARIABLE_OLD_ARGS,
        VARIABLE_OLD_IRQS,
        N_VARIABLES,
} Variable;

typedef struct IrqbalanceFiles {
        struct {
                char *text, *file;
                unsigned line;
        } variables[N_VARIABLES];
        Mistakes mistakes;
} IrqbalanceFiles;

/* What came through the `irqbalance` command. It holds until the files say something new. */
typedef struct IrqbalanceRequest {
        int64_t fingerprint; /* of the files at the time */
        Strings arguments;
        char *mask, *list;
        char *socket_cpus, *socket_irqs;
        usec_t socket_interval;
} IrqbalanceRequest;

/* What is in force. */
typedef struct Irqbalance {
        bool bans_cpus; /* even an empty ban replaces the kernel's isolation */
        Set banned_cpus;
        char cpus_origin[320], flags_origin[320];
        IrqbalanceFlags flags;
} Irqbalance;

const char *irqbalance_variable_name(Variable variable);
int irqbalance_files_load(const Root *root, const Topology *topology, IrqbalanceFiles *ret);
/* Text must have been through textfile_clean(), and is cut up. */
int irqbalance_files_parse(IrqbalanceFiles *files, const char *path, char *text, const Topology *topology);
int64_t irqbalance_files_fingerprint(const IrqbalanceFiles *files);
void irqbalance_files_done(IrqbalanceFiles *files);
void irqbalance_request_done(IrqbalanceRequest *request);

/* Gives -EINVAL if the request makes no sense. */
int irqbalance_combine(const IrqbalanceFiles *files, const IrqbalanceRequest *request, const Topology *topology,
                       Irqbalance *ret, Reason *why);
bool irqbalance_bans_irq(const Irqbalance *irqbalance, const Irq *irq);
void irqbalance_done(Irqbalance *irqbalance);
