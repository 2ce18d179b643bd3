/* SPDX-License-Identifier: MIT */
/* Follows files, partitions, RAID and the device mapper down to the controllers that hold the data. */
#pragma once

#include "kernel/files.h"

/* Layers of block devices, or of interfaces. */
#define STACK_DEPTH_MAX 32

typedef struct Storage {
        Strings controllers; /* PCI addresses */
        bool named;          /* the name exists, whether or not hardware lies below it */
        bool too_deep;
} Storage;

/* Both take globs. The first reads only sysfs; the second can block. */
int storage_find_by_name(const Kernel *kernel, const char *pattern, Storage *ret);
int storage_find_by_path(const Kernel *kernel, const char *pattern, Storage *ret);
void storage_done(Storage *storage);
