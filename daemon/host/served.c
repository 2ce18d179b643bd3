/* SPDX-License-Identifier: MIT */
/* The share of a device's interrupts that its own node serves. */

#include "host/host.h"
#include "host/interrupts.h"

typedef struct Sums {
        uint64_t local, total;
} Sums;

/* Brings `counts` up to the interrupt's present total, and adds what they have gained to `sums`. */
static int advance(const Host *host, const Irq *irq, int node, uint32_t total, IrqCounts *counts, Sums *sums) {
        const Node *home = topology_node(&host->topology, node);
        IrqCounts fresh = { .known = true, .total = total };

        if (!home || irq_mobility(irq) != MOBILITY_MOVABLE || (counts->known && counts->total == total))
                return 0;
        if (total > 0) {
                int r = irq_read_served(host->kernel, &host->topology, irq, &home->cpus, &fresh.local, &fresh.remote);

                if (r != FACT_FOUND)
                        return r;
        }
        if (counts->known) {
                uint64_t local = counter_gain(counts->local, fresh.local);

                sums->local += local;
                sums->total += local + counter_gain(counts->remote, fresh.remote);
        }
        *counts = fresh;
        return 0;
}

int host_count_served(Host *host, Irq *irq, int node, uint32_t count) {
        Sums gained = {};
        int r = advance(host, irq, node, count, &irq->baseline, &gained);

        if (r < 0)
                return r;
        irq->device->served_local += gained.local;
        irq->device->served_total += gained.total;
        return 0;
}

int host_peek_served(const Host *host, const Device *device, int node, const Load *counts, bool since_boot,
                     uint64_t *ret_local, uint64_t *ret_total) {
        Sums sums = since_boot ? (Sums){} : (Sums){ device->served_local, device->served_total };

        FOREACH(irq, device->irqs) {
                IrqCounts baseline = since_boot ? (IrqCounts){ .known = true } : (*irq)->baseline;
                int r;

                if (!baseline.known)
                        continue;
                r = advance(host, *irq, node, load_of_irq(counts, (*irq)->number).count, &baseline, &sums);
                if (r < 0)
                        return r;
        }
        *ret_local = sums.local;
        *ret_total = sums.total;
        return 0;
}
