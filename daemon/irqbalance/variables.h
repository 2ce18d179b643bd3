/* SPDX-License-Identifier: MIT */
/* The variables that irqbalance reads, and what they come to. */
#pragma once

#include "host/inventory.h"
#include "host/topology.h"
#include "irqbalance/flags.h"

typedef enum Variable {
        VARIABLE_MASK,
        VARIABLE_LIST,
        VARIABLE_ARGS,
        VARIABLE_OLD_ARGS,
        VARIABLE_OLD_IRQS,
        N_VARIABLES,
} Variable;

/* What is in force. */
typedef struct Irqbalance {
        bool bans_cpus; /* even an empty ban replaces the kernel's isolation */
        Set banned_cpus;
        Reason ban_warning; /* see ban_warn_of_absent_cpus() */
        char cpus_origin[320], flags_origin[320];
        IrqbalanceFlags flags;
} Irqbalance;

const char *irqbalance_variable_name(Variable variable);
/* Adds to what `irqbalance` holds. An empty or NULL text adds nothing. Gives -EINVAL with what was expected. */
int irqbalance_apply_variable(Irqbalance *irqbalance, Variable variable, const char *text, const char *origin,
                              const Topology *topology, Reason *why);
bool irqbalance_bans_irq(const Irqbalance *irqbalance, const Irq *irq);
void irqbalance_done(Irqbalance *irqbalance);
