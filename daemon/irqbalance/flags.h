/* SPDX-License-Identifier: MIT */
/* irqbalance's command line. */
#pragma once

#include "base/clock.h"
#include "base/reason.h"
#include "base/vector.h"

typedef VECTOR(unsigned) IrqNumbers;

typedef struct IrqbalanceFlags {
        IrqNumbers banned_irqs;
        Strings banned_modules;
        char *script, *pid_file;
        usec_t interval; /* 0 if not given */
        bool oneshot, foreground, version;
        /* The caller sets this for flags that were given to the `irqbalance` command. That acts on -o, -d, -f, -j, -s
         * and -V itself, so they are not noted as meaningless. */
        bool to_command;
        Strings meaningless; /* accepted, but of no consequence to the daemon */
} IrqbalanceFlags;

/* Adds to what `flags` holds. */
int irqbalance_flags_parse(IrqbalanceFlags *flags, const Strings *words, Reason *why);
void irqbalance_flags_done(IrqbalanceFlags *flags);

/* Numbers and ranges, apart by commas or blanks. Keeps `numbers` sorted. */
int irq_numbers_parse(const char *text, IrqNumbers *numbers, Reason *why);
bool irq_numbers_contain(const IrqNumbers *numbers, unsigned number);
