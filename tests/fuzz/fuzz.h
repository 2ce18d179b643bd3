/* SPDX-License-Identifier: MIT */
#pragma once

#include "fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void) 0 : abort())

/* With a NUL after it; there may be others inside. */
static inline char *fuzz_text(const uint8_t *data, size_t size) {
        char *text = calloc(size + 1, 1);

        require(text);
        return size > 0 ? memcpy(text, data, size) : text;
}
