/* SPDX-License-Identifier: MIT */
/* The planner: a World goes in and a Plan comes out. It does no I/O, reads no clock, and changes
 * nothing in the World, whose records stand for the last plan. A Plan points into its World. */
#pragma once

#include "state/world.h"

typedef enum IrqReason {
        /* Placed by us. */
        REASON_QUEUE,
        REASON_INSIDE,
        REASON_BALANCED,
        REASON_MADE_ROOM,
        REASON_SPILLED,
        REASON_OVERFLOW,
        REASON_FOREIGN,
        /* In the wrong place for now. */
        REASON_CONTESTED,
        REASON_REFUSED,
        REASON_NO_VECTORS,
        /* Left alone. */
        REASON_MANAGED,
        REASON_PER_CPU,
        REASON_UNREADABLE,
        REASON_BANNED,
        REASON_SCRIPT_BANNED,
        REASON_SCRIPT_PENDING,
        REASON_DEVICE, /* the device's reason applies */
} IrqReason;

typedef struct IrqPlan {
        PackedSet *move_to; /* NULL if it stays */
        IrqReason reason;
        bool for_load; /* the move is owed to load */
        float load;    /* the share of a CPU that it is thought to take */
} IrqPlan;

/* The CPUs that a rule, or the lack of one, comes to. */
typedef struct Choice {
        PackedSet *region; /* what was asked for */
        PackedSet *cpus;   /* NULL if there are none */
        bool hard;         /* by physcpubind */
        const Rule *owner; /* the rule that made them exclusive */
        Reason reason;
        const char *shortage; /* what there is too little of, or NULL */
} Choice;

typedef struct DevicePlan {
        const Device *device;
        int node;
        Choice choice;
        PackedSet *spill; /* further CPUs, while its node is saturated */
        unsigned spill_streak;
        float load; /* on all of its CPUs together, whoever causes it */
        unsigned n_queues;
        const char *steering; /* why steering that a rule asks for is not done, or NULL */
} DevicePlan;

typedef enum ServiceState {
        SERVICE_ALIGNED,
        SERVICE_PENDING,
        SERVICE_MEASURING,
        SERVICE_WAITING,
        SERVICE_UNRESOLVED,
        SERVICE_NO_EFFECT,
        SERVICE_NO_ROOM,
        SERVICE_REFUSED,
        SERVICE_CONFLICT,
        SERVICE_RESTART_NEEDED,
        SERVICE_IGNORED,
        SERVICE_OVERRIDDEN,
} ServiceState;

typedef struct ServicePlan {
        Instance *instance;
        bool standby; /* an installed unit of a rule whose other units are running */
        Choice choice;
        MemoryPolicy policy;
        PackedSet *policy_nodes;
        ServiceState state;
        Reason reason;
        VECTOR(Reason) warnings;

        unsigned n_threads, n_off_target, n_pinned, n_moves;
        bool admitted;          /* its threads are on its CPUs, or may go there */
        bool policy_withheld;   /* a refusal keeps the policy out of the drop-in */
        bool wants_survey;      /* a decision waits for a look at its memory */
        PackedSet *page_nodes;  /* where its pages belong; NULL if they are left alone */
        uint64_t pages_to_move; /* bytes; 0 if there are none, or no room for them */
} ServicePlan;

typedef struct ThreadMove {
        Member *member;
        Task *task;
        const ServicePlan *service; /* NULL if the thread is being released */
        PackedSet *cpus;
} ThreadMove;

typedef struct Reservation {
        const Rule *rule;
        PackedSet *cpus;
} Reservation;

typedef struct Plan {
        VECTOR(IrqPlan) irqs;       /* like Inventory.irqs */
        VECTOR(DevicePlan) devices; /* those with interrupts */
        VECTOR(ServicePlan) services;
        VECTOR(Reservation) reservations;
        VECTOR(ThreadMove) thread_moves;
        VECTOR(uint8_t) strain; /* the next Records.strain; empty unless the load was weighed */
        Knobs knobs;            /* sorted */
        DropIns drop_ins;
} Plan;

/* `new_sample` says that the load has not been weighed before, and so counts toward "it has lasted". */
int plan_make(const World *world, bool new_sample, Plan *ret);
/* Everything back to its original. The roster must have no rules. */
int plan_make_revert(const World *world, Plan *ret);
void plan_done(Plan *plan);

static inline IrqPlan *plan_of_irq(const Plan *plan, const World *world, const Irq *irq) {
        return &plan->irqs.items[irq - world->host.inventory.irqs.items];
}

/* Where the interrupt will be, whether or not it moves. */
static inline const PackedSet *plan_irq_cpus(const Plan *plan, const World *world, const Irq *irq) {
        return plan_of_irq(plan, world, irq)->move_to ?: irq->affinity;
}

static inline bool irq_reason_is_placed(IrqReason reason) {
        return reason <= REASON_FOREIGN;
}

static inline bool irq_reason_is_left_alone(IrqReason reason) {
        return reason >= REASON_MANAGED;
}

/* Notes in the record of an interrupt that has moved what the balancer will ask later. */
void plan_note_move(const Plan *plan, const World *world, const DevicePlan *device, const Irq *irq, int from,
                    IrqRecord *record);

void plan_explain_irq(const Plan *plan, const World *world, const DevicePlan *device, const Irq *irq, Reason *ret);
const char *service_state_name(ServiceState state);
