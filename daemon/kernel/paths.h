/* SPDX-License-Identifier: MIT */
/* Paths that a rule names. They may lie on any filesystem, a hung one included, so these can block. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/vector.h"
#include "kernel/kernel.h"

typedef struct PathLocation {
        dev_t number;            /* of the block device that it is, or of the filesystem that holds it */
        char name[NAME_MAX + 1]; /* where this is not empty, the block device has a name and no number */
} PathLocation;

/* Expands an absolute pattern into relative paths. As in the shell, one that matches nothing stands for itself. */
int kernel_expand_path(const Kernel *kernel, const char *pattern, Strings *ret);
/* Returns FACT_*. */
int kernel_locate_path(const Kernel *kernel, const char *path, PathLocation *ret) _must_check_;
