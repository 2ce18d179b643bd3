/* SPDX-License-Identifier: MIT */
/* A tree in a temporary folder, for one test. */
#pragma once

#include <pthread.h>

#include "base/text.h"
#include "kernel/files.h"

/* cmocka's setup and teardown. The test's state is a Kernel. */
int tree_setup(void **state);
int tree_teardown(void **state);
#define tree_test(test) cmocka_unit_test_setup_teardown(test, tree_setup, tree_teardown)

void tree_put(const Kernel *kernel, const char *text, const char *format, ...) _printf_(3, 4);
void tree_link(const Kernel *kernel, const char *path, const char *target);
/* Runs `call` in a thread. It must wait for as long as the file `marker` exists, and end once it has gone. */
void tree_assert_blocks(const Kernel *kernel, const char *marker, void (*call)(void *userdata), void *userdata);
/* Leaves the process only `n` more descriptors, until the next call. -1 lifts the limit. */
void spare_descriptors(int n);

#define assert_file(kernel, path, expected)                                                                    \
        do {                                                                                                   \
                char text_[4096];                                                                              \
                assert_int_equal(kernel_read_value((kernel), text_, sizeof(text_), "%s", (path)), FACT_FOUND); \
                assert_string_equal(text_, (expected));                                                        \
        } while (false)
