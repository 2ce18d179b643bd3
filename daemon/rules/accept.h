/* SPDX-License-Identifier: MIT */
/* `accept = CODE[:SUBJECT]...`: the warnings that the operator knows of. The compiled value is its text, with the
 * entries apart by one blank and the codes in their usual spelling. */
#pragma once

#include "rules/rules.h"

/* In bytes, for all lines of the key together. */
#define ACCEPT_MAX 4000

/* Gives -EINVAL with what was expected. */
int accept_compile(Value *value, Reason *why);
/* Puts an earlier line's entries in front, unless this one is empty and so starts the list over. */
int accept_extend(Value *value, const Value *earlier, Reason *why);

/* NULL if the key is not set. */
const char *rule_set_accept(const RuleSet *set);
/* `name` is any one of the names of the warning's subject. Either it or `accept` may be NULL. */
bool accept_covers(const char *accept, const char *code, const char *name);
