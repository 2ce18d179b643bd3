/* SPDX-License-Identifier: MIT */
/* Turns the sections of one file into rules. */
#pragma once

#include "rules/rules.h"

/* Adds to the set, and leaves its rules unfinished. The text must have been through textfile_clean(), and is cut up. */
int parse_rule_file(RuleSet *set, const char *path, char *text, const IdSpaces *spaces);
