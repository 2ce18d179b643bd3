/* SPDX-License-Identifier: MIT */
/* Shared by drop-ins.c, which says what they are to be, and drop-in-pace.c, which says when. */
#pragma once

#include "plan/planner.h"

/* The unit's own, or else its template's. */
const DropIn *drop_in_in_force(const DropIns *drop_ins, const char *unit);
/* One that would keep a unit from starting, or override its own settings unasked. The search goes through the unit
 * table from `*position`, which is left at that unit. */
const DropIn *drop_ins_find_harmful(const Planner *planner, const DropIns *drop_ins, size_t *position);
/* Takes the changes that have to wait back out of the plan. */
int drop_ins_pace(const Planner *planner);
