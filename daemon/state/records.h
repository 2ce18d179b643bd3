/* SPDX-License-Identifier: MIT */
/* What is remembered about interrupts and devices from one pass to the next. */
#pragma once

#include "host/target.h"
#include "irqbalance/script.h"

/* How an interrupt's affinity compares with the one that it was left with. */
typedef enum Change {
        CHANGE_NEW, /* never placed */
        CHANGE_NONE,
        CHANGE_BY_EVENT, /* a driver or the kernel did it */
        CHANGE_FOREIGN,
} Change;

typedef struct IrqRecord {
        unsigned number;
        uint64_t generation;
        char *device;
        PackedSet *original; /* as we first found it */
        bool original_saved;
        PackedSet *placed; /* what we wrote or accepted */
        bool foreign;      /* `placed` is somebody else's choice */
        Probe probe;
        ScriptVerdict script;
        Change change;

        unsigned corrections; /* of somebody else's changes, in short succession */
        usec_t corrected_at;
        int refusal; /* errno of the last write */
        unsigned n_refusals;
        usec_t retry_at;
        bool waiting; /* retry_at is still ahead */

        PackedSet *replaced;  /* until the kernel shows our write in effect, what it replaced */
        unsigned unconfirmed; /* intervals in which it has fired since */

        unsigned balanced_at; /* the load sample at which load last moved it; 0 for never */
        int left_cpu;
        float balanced_rate, balanced_load; /* its own rate then, and the load on all of its device's CPUs */

        bool counted; /* the three that follow hold a baseline */
        uint32_t count, served_local, served_remote;
} IrqRecord;

typedef struct DeviceRecord {
        char *id;
        PackedSet *cpus; /* what its queues were last spread over */
        unsigned n_queues;
        bool spilled;
        unsigned spill_streak;
        usec_t touched_until; /* an event explains changes until then */
        uint64_t served_local, served_total, moves;
} DeviceRecord;

typedef struct Records {
        VECTOR(IrqRecord) irqs;       /* after records_sync(), like Inventory.irqs */
        VECTOR(DeviceRecord) devices; /* by id */
        VECTOR(uint8_t) strain;       /* by CPU: for how many samples it has wanted relief */
        Set full_cpus;                /* the kernel found no vector there */
        usec_t full_until;
        bool changed; /* in a way that the state file should show */
} Records;

#define CONTESTED_AFTER 3

/* Drops the records of what has gone, and adds new ones. */
int records_sync(Records *records, const Inventory *inventory);
/* Sets each record's `change` and `waiting`. */
void records_observe(Records *records, const Inventory *inventory, usec_t time, usec_t interval);
/* A NULL id touches every device. */
void records_touch(Records *records, const char *id, usec_t until);
/* The kernel found no vector on these CPUs, so nothing new goes there for a while. */
void records_mark_full(Records *records, Set cpus, usec_t time);
DeviceRecord *records_device(const Records *records, const char *id);
void records_done(Records *records);

/* Adds what the kernel's per-CPU counts have gained to the device's share served locally.
 * They are read only if the interrupt's total, `count`, has changed. */
void records_count_served(Records *records, const Host *host, const Irq *irq, int node, uint32_t count);

static inline IrqRecord *record_of(const Records *records, const Inventory *inventory, const Irq *irq) {
        return &records->irqs.items[irq - inventory->irqs.items];
}

static inline bool record_contested(const IrqRecord *record) {
        return record->corrections >= CONTESTED_AFTER;
}

Mobility record_mobility(const IrqRecord *record, const Irq *irq);
