/* SPDX-License-Identifier: MIT */
/* The units that rules, workloads and drop-ins name, and the slices above them.
 *
 * PID 1 is asked what their settings are, which can take long, so a job does it. A unit is pending until its first
 * answer, and after that the last answer serves while the next is on its way. Where there is no PID 1 to ask, its
 * files are read as it would read them. */
#pragma once

#include "workloads/unit-settings.h"

typedef struct Unit Unit;

struct Unit {
        UnitSettings settings;
        Unit *slice;      /* NULL in the root slice. */
        Cpuset effective; /* Of a slice: what the kernel has for its cgroup, or would start that from. */
        bool named;       /* A rule names it. */
        bool answered, due, wanted;
};

typedef struct UnitTable {
        VECTOR(Unit *) units; /* By name. */
        bool files_only;      /* For a caller that cannot wait for PID 1. */
} UnitTable;

void unit_table_done(UnitTable *table);
const Unit *unit_table_find(const UnitTable *table, const char *name);
/* Returns the entry, which is due if it is new. NULL without memory. */
Unit *unit_table_want(UnitTable *table, const char *name);
/* Frees those that have not been wanted since the last call. */
void unit_table_forget_unwanted(UnitTable *table);
void unit_table_expire(UnitTable *table);

bool unit_table_asks_pid1(const UnitTable *table, const Kernel *kernel);
/* Lists the units that are due, by their names alone. They are then no longer due. */
int unit_table_take_questions(UnitTable *table, UnitSettingsList *ret);
/* Fills the list in, and adds the slices above its units. Asking PID 1 blocks, and any thread may do it. */
int unit_settings_read(UnitSettingsList *list, const Kernel *kernel, bool from_pid1);
/* Has the files say for now which of the pending units that rules name are aliases. */
int unit_table_guess_ids(UnitTable *table, const Kernel *kernel);

/* These return 1 if the planner would see a difference. The first leaves the old answers in the list. */
int unit_table_take_answers(UnitTable *table, UnitSettingsList *list);
/* Reads those that are due, in line. */
int unit_table_read(UnitTable *table, const Kernel *kernel, bool from_pid1);
/* Reads what the slices' cgroups say, which can change with no word from PID 1. */
int unit_table_read_cgroups(UnitTable *table, const Kernel *kernel);

/* It is empty for the root slice. */
char *slice_cgroup(const Unit *slice, char ret[static PATH_MAX]);

/* These take NULL. */
static inline bool unit_is_pending(const Unit *unit) {
        return unit && !unit->answered;
}

static inline OwnPlacement unit_own_placement(const Unit *unit) {
        return unit ? unit->settings.own : 0;
}
