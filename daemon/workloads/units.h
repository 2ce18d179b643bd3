/* SPDX-License-Identifier: MIT */
/* systemd's unit files. They are read from disk, so that this works before PID 1 has loaded them,
 * without a bus, and on a tree. */
#pragma once

#include "base/unit-name.h"
#include "kernel/files.h"

/* Sorts first, so that the administrator's own drop-ins have the last word. */
#define DROP_IN_NAME "00-numatune.conf"

/* Every unit that has a file, a drop-in folder or an enabling link, sorted. */
int units_list(const Kernel *kernel, Strings *ret);

/* The first of CPUAffinity=, NUMAPolicy=, AllowedCPUs= and AllowedMemoryNodes= that the unit sets
 * for itself, or NULL. */
int unit_read_own_placement(const Kernel *kernel, const char *unit, const char **ret);
bool unit_has_drop_in(const Kernel *kernel, const char *unit, const char *name);
