/* SPDX-License-Identifier: MIT */
/* numactl's command line, with any key of ours as --KEY=VALUE. */
#pragma once

#include "rules/builder.h"

/* Both return how many words were options; the rest are a command. The second only checks them. */
int options_parse(RuleBuilder *builder, char *const list[], size_t n_words, Reason *why);
int options_count(const IdSpaces *spaces, char *const list[], size_t n_words, Reason *why);
/* The value of `numactl =`. The program's name and the command after the options may be there. */
int options_parse_line(RuleBuilder *builder, const char *line, Reason *why);
