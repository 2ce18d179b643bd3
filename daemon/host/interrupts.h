/* SPDX-License-Identifier: MIT */
/* The kernel's files about single interrupts. */
#pragma once

#include "host/inventory.h"
#include "host/topology.h"

/* Fills in inventory->irqs, without devices or roles. */
int interrupts_read(const Root *root, Inventory *inventory);
void irq_done(Irq *irq);

/* Returns 1 if the affinity is not what it was. */
int irq_refresh_affinity(const Root *root, Irq *irq);
void irq_refresh_effective(const Root *root, Irq *irq);
/* Whether the handler's name is not what it was. */
bool irq_renamed(const Root *root, const Irq *irq);

/* How often it has fired on the `local` CPUs and on the others, modulo 2^32. */
int irq_read_served(const Root *root, const Topology *topology, const Irq *irq, const Set *local, uint32_t *ret_local,
                    uint32_t *ret_remote);

typedef struct InterruptRow {
        unsigned number;
        uint64_t total;
        const char *chip, *name;
} InterruptRow;

/* Calls `visit` for each numbered row of /proc/interrupts. Cuts `text` up. */
int interrupt_table_parse(char *text, int (*visit)(const InterruptRow *row, void *userdata), void *userdata);
