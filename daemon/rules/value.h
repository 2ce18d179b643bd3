/* SPDX-License-Identifier: MIT */
/* What one key was set to. */
#pragma once

#include "rules/key.h"

typedef struct RuleOrigin {
        const char *file;
        unsigned line; /* 0 for a registration */
} RuleOrigin;

/* "FILE:LINE". */
char *rule_origin_format(const RuleOrigin *origin, char *buffer, size_t size);
#define ORIGIN(origin) rule_origin_format((origin), (char[512]){}, 512)

typedef struct Value {
        Key key;
        RuleOrigin origin;
        char *text;      /* with words and truth values in their usual spelling */
        uint64_t number; /* a truth value, a choice, a count, microseconds, or guards */
        IdList *list;    /* of CPUs, nodes or selectors; NULL if the text has %i in it */
        SelectorKinds selector_kinds;
} Value;

/* Gives -EINVAL with what was expected. The origin is left to the caller. */
int value_compile(RuleKind kind, Key key, const char *text, const IdSpaces *spaces, Value **ret, Reason *why);
void value_free(Value *value);
DEFINE_CLEANUP(Value *, value_free)

/* POLICY_DEFAULT unless it sets a memory policy, which `localalloc = no` does not. */
MemoryPolicy value_policy(const Value *value);
/* Whether it takes the place of an earlier value of that key. */
bool value_replaces(const Value *value, Key earlier);

enum {
        LIST_UNRESOLVED, /* the reason says why */
        LIST_READY,
};

/* Gives a reference to the value's list. `instance` is what %i stands for, or NULL. */
int value_get_list(const Value *value, const char *instance, const IdSpaces *spaces, IdList **ret, Reason *why);
