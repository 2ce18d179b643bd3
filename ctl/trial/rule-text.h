/* SPDX-License-Identifier: MIT */
/* Writes a rule as the lines of a rule file. */
#pragma once

#include "base/vector.h"

/* `program` is NULL for a unit. A PID means nothing in a file, so its rule goes by its program's name instead. */
int rule_text_begin(Strings *lines, const char *name, const char *program);
int rule_text_add(Strings *lines, const char *key, const char *value);
