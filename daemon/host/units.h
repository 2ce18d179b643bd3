/* SPDX-License-Identifier: MIT */
/* systemd's unit files. They are read from disk, so that this works before PID 1 has loaded them,
 * without a bus, and on a tree. */
#pragma once

#include "base/root.h"

/* Sorts first, so that the administrator's own drop-ins have the last word. */
#define DROP_IN_NAME "00-numatune.conf"

/* Every unit that has a file, a drop-in folder or an enabling link, sorted. */
int units_list(const Root *root, Strings *ret);

/* The first of CPUAffinity=, NUMAPolicy=, AllowedCPUs= and AllowedMemoryNodes= that the unit sets
 * for itself, or NULL. */
int unit_read_own_placement(const Root *root, const char *unit, const char **ret);
bool unit_has_drop_in(const Root *root, const char *unit, const char *name);

bool unit_name_valid(const char *unit);
bool unit_is_template(const char *unit);
/* "a@b.service" has the template "a@.service" and the instance "b". Both are false for other names. */
bool unit_template(const char *unit, char ret[static NAME_MAX + 1]);
bool unit_instance(const char *unit, char ret[static NAME_MAX + 1]);
