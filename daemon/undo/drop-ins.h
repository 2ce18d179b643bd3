/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/set.h"
#include "base/vector.h"

typedef struct DropIn {
        char *unit;
        char *text;
        PackedSet *cpus, *nodes; /* Those that it names. */
        /* The unit's own CPUAffinity=, which it overrides. NULL if there is none, and empty if its value is unknown. */
        PackedSet *own_cpus;
} DropIn;

/* By unit. */
typedef VECTOR(DropIn) DropIns;

const DropIn *drop_ins_find(const DropIns *drop_ins, const char *unit);
/* Adds a copy, in place of any that the unit has. */
int drop_ins_put(DropIns *drop_ins, const DropIn *drop_in);
int drop_ins_put_all(DropIns *drop_ins, const DropIns *others);
void drop_ins_remove(DropIns *drop_ins, const DropIn *drop_in);
void drop_ins_done(DropIns *drop_ins);
