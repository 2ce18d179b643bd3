/* SPDX-License-Identifier: MIT */
/* The names of systemd's units. */
#pragma once

#include <limits.h>
#include <stdbool.h>

bool unit_name_valid(const char *unit);
bool unit_is_template(const char *unit);
/* "a@b.service" has the template "a@.service" and the instance "b". Both are false for other names. */
bool unit_template(const char *unit, char ret[static NAME_MAX + 1]);
bool unit_instance(const char *unit, char ret[static NAME_MAX + 1]);
