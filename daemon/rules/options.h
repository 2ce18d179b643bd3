/* SPDX-License-Identifier: MIT */
/* numactl's command line, with any key of ours as --KEY=VALUE. */
#pragma once

#include "rules/rule.h"

/* Returns how many words were options; the rest are a command. */
int options_parse(RuleWriter *writer, char *const list[], size_t n_words, Reason *why);
/* The value of `numactl =`. The program's name and the command after the options may be there. */
int options_parse_line(RuleWriter *writer, const char *line, Reason *why);
