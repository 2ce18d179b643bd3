/* SPDX-License-Identifier: MIT */
/* Which interrupts there are, and moving them. */
#pragma once

#include "base/set.h"
#include "base/vector.h"
#include "kernel/kernel.h"

#define IRQ_NUMBER_MAX ((1U << 20) - 1)
#define IRQ_AFFINITY_PATH "proc/irq/%u/smp_affinity_list"

typedef struct IrqIdentity {
        unsigned number;
        uint64_t generation; /* differs when the number is reused; 0 where unknown */
} IrqIdentity;

typedef VECTOR(IrqIdentity) IrqIdentities;

typedef enum Probe {
        PROBE_NO_ANSWER,
        PROBE_MOVABLE,
        PROBE_IMMOVABLE,
} Probe;

/* The interrupts that sysfs lists, in no order. Returns FACT_*. */
int kernel_list_irqs(const Kernel *kernel, IrqIdentities *ret) _must_check_;
void irq_identities_done(IrqIdentities *identities);
/* Differs when interrupts have come or gone. */
uint64_t kernel_irqs_stamp(const Kernel *kernel);

/* 0, or the error that every move would meet. */
int kernel_may_move_irqs(const Kernel *kernel);
/* Asks whether an interrupt can be moved, without moving it. Returns a Probe; a tree has no answer. */
int kernel_probe_irq(const Kernel *kernel, unsigned number);
int kernel_set_irq_affinity(const Kernel *kernel, unsigned number, const Set *cpus);
/* Adds the interrupt's folder to an inotify descriptor, and returns the watch. It lasts while `*ret_folder` is open. */
int kernel_watch_irq(const Kernel *kernel, int inotify, unsigned number, int *ret_folder);

/* Whether a move's error means that the kernel keeps this interrupt to itself. */
bool kernel_irq_error_is_final(const Kernel *kernel, int error);
