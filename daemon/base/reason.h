/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"

/* Why something is so: a stable code for programs and a sentence for people. No code, no reason. */
typedef struct Reason {
        const char *code;
        char text[320];
} Reason;

#define reason_set(reason, code_, ...) ((reason)->code = (code_), (void) FORMAT((reason)->text, __VA_ARGS__))

/* For parsers: says what was expected, and yields -EINVAL. */
#define reason_invalid(reason, ...) (reason_set((reason), "invalid", __VA_ARGS__), -EINVAL)

static inline bool reason_equal(const Reason *a, const Reason *b) {
        return streq_ptr(a->code, b->code) && (!a->code || streq(a->text, b->text));
}
