/* SPDX-License-Identifier: MIT */
/* The simulated machine's hardware, its clock, and the tree that shows them.
 *
 * Node 0 has CPUs 0-3 and eth0, node 1 has CPUs 4-7 and eth1, and bond0 uses one of the two. A core has two CPUs. */
#pragma once

#include "base/clock.h"
#include "base/set.h"
#include "base/text.h"

#define N_CPUS 8
#define N_NODES 2

/* One bit for each CPU. */
typedef unsigned Mask;

#define CPUS(first, last) ((Mask) ((2U << (last)) - (1U << (first))))
#define ALL_CPUS CPUS(0, N_CPUS - 1)
#define NODE_CPUS(node) CPUS(4 * (node), 4 * (node) + 3)
/* The only one that goes offline. No mask consists of it alone, so the kernel never has to evict a thread. */
#define SPARE_CPU CPUS(7, 7)

typedef struct Machine {
        const char *root;
        int fd;
        usec_t time;
        Mask online;
        int active_node; /* Of bond0's port. */
} Machine;

/* The first writes what never changes, once. The second starts a history. */
void machine_build(Machine *machine, const char *root);
void machine_boot(Machine *machine);
void machine_set_online(Machine *machine, Mask online);
void machine_fail_over(Machine *machine, int node);
uint64_t machine_ticks(const Machine *machine);

/* Adds a line to the history's transcript, which is standard error. */
void tell(const Machine *machine, const char *format, ...) _printf_(2, 3);
/* Ends the run. */
_Noreturn void fail(const char *format, ...) _printf_(1, 2);

/* Paths are relative to the root. Folders are made on the way, and any failure ends the run. */
void file_put(const Machine *machine, const char *path, const char *format, ...) _printf_(3, 4);
void file_link(const Machine *machine, const char *path, const char *target);
void file_remove(const Machine *machine, const char *path);
/* The list that follows `key` in the file, or 0 if either is missing. */
Mask file_get_mask(const Machine *machine, const char *path, const char *key);
#define PATH(...) text_format((char[128]){}, 128, __VA_ARGS__)

char *mask_format(Mask mask, char buffer[static 32]);
#define LIST(mask) mask_format((mask), (char[32]){})

static inline bool mask_within(Mask part, Mask whole) {
        return (part & ~whole) == 0;
}
