/* SPDX-License-Identifier: MIT */
/* A snapshot is a tree for --root. snapshot.c copies the kernel's files; the other files write
 * anew whatever could hold a secret, or is no file on the host. */
#pragma once

#include <archive.h>

#include "ctl.h"
#include "inputs/inputs.h"

typedef struct Snapshot {
        struct archive *archive;
        Inputs *inputs;
        Strings addresses; /* of ip: selectors, which go by their index instead */
        size_t n_files;
        int error;
} Snapshot;

void snapshot_put(Snapshot *snapshot, const char *text, const char *format, ...) _printf_(3, 4);
void snapshot_put_link(Snapshot *snapshot, const char *target, const char *path);
void snapshot_add_facts(Snapshot *snapshot, const Status *status);
void snapshot_add_workloads(Snapshot *snapshot);
