/* SPDX-License-Identifier: MIT */
#include "state/records.h"
#include "host/interrupts.h"

/* An interrupt that is left in peace for this many intervals is no longer contested. */
#define PEACE_INTERVALS 10
#define FULL_FOR (5 * USEC_PER_MINUTE)

static void irq_record_done(IrqRecord *record) {
        free(record->device);
        free(record->original);
        free(record->placed);
        free(record->replaced);
}

static void device_record_done(DeviceRecord *record) {
        free(record->id);
        free(record->cpus);
}

static int compare_irq_record(const void *number, const void *record) {
        return COMPARE(*(const unsigned *) number, ((const IrqRecord *) record)->number);
}

static int compare_device_record(const void *id, const void *record) {
        return strcmp(id, ((const DeviceRecord *) record)->id);
}

DeviceRecord *records_device(const Records *records, const char *id) {
        return vector_find(&records->devices, id, compare_device_record);
}

static bool describes(const IrqRecord *record, const Irq *irq) {
        if (!record || !irq)
                return false;
        if (record->generation && irq->generation)
                return record->generation == irq->generation;
        return streq(record->device, irq->device->id);
}

static int sync_irqs(Records *records, const Inventory *inventory) {
        size_t n = inventory->irqs.n;
        IrqRecord *fresh = calloc(n + 1, sizeof(IrqRecord));

        if (!fresh)
                return -ENOMEM;
        /* Whatever can fail comes first, so that no original is lost to a lack of memory. */
        for (size_t i = 0; i < n; i++) {
                const Irq *irq = &inventory->irqs.items[i];

                fresh[i] = (IrqRecord){ .number = irq->number,
                                        .generation = irq->generation,
                                        .device = strdup(irq->device->id) };
                if (!fresh[i].device) {
                        while (i-- > 0)
                                free(fresh[i].device);
                        free(fresh);
                        return -ENOMEM;
                }
        }

        for (size_t i = 0; i < n; i++) {
                IrqRecord *old = vector_find(&records->irqs, &fresh[i].number, compare_irq_record);

                if (!describes(old, &inventory->irqs.items[i]))
                        continue;
                free(old->device);
                old->device = fresh[i].device;
                fresh[i] = TAKE(*old, (IrqRecord){ .number = old->number });
        }
        FOREACH(old, records->irqs) {
                records->changed |= !!old->device;
                irq_record_done(old);
        }
        free(records->irqs.items);
        records->irqs = (typeof(records->irqs)){ fresh, n, n + 1 };
        return 0;
}

int records_sync(Records *records, const Inventory *inventory) {
        for (size_t i = records->devices.n; i-- > 0;)
                if (!inventory_device(inventory, records->devices.items[i].id)) {
                        device_record_done(&records->devices.items[i]);
                        vector_remove(&records->devices, i);
                }

        FOREACH(device, inventory->devices) {
                _cleanup_free_ char *id = NULL;
                DeviceRecord *record;

                if ((*device)->irqs.n == 0 || records_device(records, (*device)->id))
                        continue;
                id = strdup((*device)->id);
                record = id ? vector_insert(&records->devices,
                                            vector_bound(&records->devices, id, compare_device_record))
                            : NULL;
                if (!record)
                        return -ENOMEM;
                record->id = TAKE_PTR(id);
        }
        return sync_irqs(records, inventory);
}

void records_observe(Records *records, const Inventory *inventory, usec_t time, usec_t interval) {
        if (time >= records->full_until)
                records->full_cpus = (Set){};

        FOREACH(irq, inventory->irqs) {
                IrqRecord *record = record_of(records, inventory, irq);

                if (!record->placed)
                        record->change = CHANGE_NEW;
                else if (packed_equal(record->placed, irq->affinity))
                        record->change = CHANGE_NONE;
                else if (record->change != CHANGE_BY_EVENT && record->change != CHANGE_FOREIGN)
                        record->change = time < records_device(records, irq->device->id)->touched_until
                                                 ? CHANGE_BY_EVENT
                                                 : CHANGE_FOREIGN;

                record->waiting = time < record->retry_at;
                if (record->change == CHANGE_NONE && time > record->corrected_at + PEACE_INTERVALS * interval) {
                        record->corrections = 0;
                        if (record->refusal == 0)
                                record->retry_at = 0;
                }
        }
}

void records_mark_full(Records *records, Set cpus, usec_t time) {
        records->full_cpus = set_or(records->full_cpus, cpus);
        records->full_until = time + FULL_FOR;
}

void records_touch(Records *records, const char *id, usec_t until) {
        FOREACH(record, records->devices)
                if (!id || streq(record->id, id))
                        record->touched_until = until;
}

void records_count_served(Records *records, const Host *host, const Irq *irq, int node, uint32_t count) {
        IrqRecord *record = record_of(records, &host->inventory, irq);
        DeviceRecord *device = records_device(records, irq->device->id);
        const Node *home = topology_node(&host->topology, node);
        uint32_t local = 0, remote = 0;

        if (!home || record_mobility(record, irq) != MOBILITY_MOVABLE || (record->counted && record->count == count))
                return;
        if (count > 0 &&
            irq_read_served(host->kernel, &host->topology, irq, &home->cpus, &local, &remote) != FACT_FOUND)
                return;
        record->count = count;
        if (record->counted) {
                device->served_local += counter_gain(record->served_local, local);
                device->served_total += (uint64_t) counter_gain(record->served_local, local) +
                                        counter_gain(record->served_remote, remote);
        }
        record->counted = true;
        record->served_local = local;
        record->served_remote = remote;
}

Mobility record_mobility(const IrqRecord *record, const Irq *irq) {
        if (record->probe == PROBE_NO_ANSWER || irq->mobility == MOBILITY_PER_CPU || irq->mobility == MOBILITY_UNKNOWN)
                return irq->mobility;
        return record->probe == PROBE_MOVABLE ? MOBILITY_MOVABLE : MOBILITY_MANAGED;
}

void records_done(Records *records) {
        FOREACH(record, records->irqs)
                irq_record_done(record);
        FOREACH(record, records->devices)
                device_record_done(record);
        vector_done(&records->irqs);
        vector_done(&records->devices);
        vector_done(&records->strain);
}
