/* SPDX-License-Identifier: MIT */
/* The kernel's files about single interrupts. */
#pragma once

#include "host/inventory.h"
#include "host/topology.h"

/* Fills in inventory->irqs, without devices or roles. */
int interrupts_read(const Kernel *kernel, Inventory *inventory);
void irq_done(Irq *irq);

enum {
        AFFINITY_SAME,
        AFFINITY_CHANGED,
        AFFINITY_UNKNOWN, /* the file makes no sense, so the last value stays */
        AFFINITY_GONE,
};

/* Returns one of the above. */
int irq_refresh_affinity(const Kernel *kernel, Irq *irq) _must_check_;
int irq_refresh_effective(const Kernel *kernel, Irq *irq);
/* 1 if the handler's name is not what it was. */
int irq_renamed(const Kernel *kernel, const Irq *irq) _must_check_;

/* How often it has fired on the `local` CPUs and on the others, modulo 2^32. Returns FACT_*. */
int irq_read_served(const Kernel *kernel, const Topology *topology, const Irq *irq, const Set *local,
                    uint32_t *ret_local, uint32_t *ret_remote) _must_check_;

typedef struct InterruptRow {
        unsigned number;
        uint64_t total;
        const char *chip, *name;
} InterruptRow;

/* Calls `visit` for each numbered row of /proc/interrupts. Cuts `text` up. */
int interrupt_table_parse(char *text, int (*visit)(const InterruptRow *row, void *userdata), void *userdata);
