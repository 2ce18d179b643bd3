/* SPDX-License-Identifier: MIT */
/* The names that people know disks by, and the controllers that they hang off. This reads only sysfs. */
#pragma once

#include "host/inventory.h"

typedef struct Disk {
        char controller[PCI_ADDRESS_SIZE];
        char name[32];
} Disk;

typedef VECTOR(Disk) Disks;

/* Whole disks, without partitions and what is stacked on them. They are sorted by controller, and then as sda to sdz
 * and on to sdaa. */
int disks_read(const Kernel *kernel, Disks *ret);
void disks_done(Disks *disks);
/* The index of the controller's first disk, if it has one. */
size_t disks_find(const Disks *disks, const char *controller);
