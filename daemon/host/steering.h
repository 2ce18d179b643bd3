/* SPDX-License-Identifier: MIT */
/* How an interface steers its packets at present. Several of these files wait for the kernel's network
 * lock, so this is the answer to a query, and is read only for the links that somebody asks about. */
#pragma once

#include "host/host.h"
#include "host/steering-setting.h"
#include "kernel/process.h"

/* Bits, by SteeringKind. NAPI threads are always read, and STEERING_XPS brings `traffic_classes` along. */
typedef unsigned SteeringKinds;
#define STEERING_BIT(kind) (1U << (kind))
#define STEERING_RECEIVE_KINDS (STEERING_BIT(STEERING_RPS) | STEERING_BIT(STEERING_QUEUE_FLOWS))
#define STEERING_QUEUE_KINDS (STEERING_BIT(STEERING_XPS) | STEERING_RECEIVE_KINDS)

/* What to read, and what reading it needs to know from the inventory. */
typedef struct SteeringRequest {
        SteeringKinds kinds;
        unsigned n_rx, n_tx;
        unsigned n_receiving_irqs; /* of the link's device */
} SteeringRequest;

typedef struct NapiThread {
        pid_t pid;
        uint64_t start;
        unsigned long id;
        int queue; /* -1 where it cannot be told */
        PackedSet *affinity;
} NapiThread;

typedef struct LinkSteering {
        SteeringRequest request; /* that this answers */
        bool traffic_classes;
        VECTOR(NapiThread) threads;
        SteeringSettings settings; /* sorted; of its queues and threads, less those that cannot be read */
} LinkSteering;

/* Notes that a link with hardware is wanted, with all of its settings. */
int host_ask_steering(Host *host, const Link *link);
/* The same for only some, since each kind costs a file for each queue. The kinds of several calls add up. */
int host_ask_steering_kinds(Host *host, const Link *link, SteeringKinds kinds);
/* NULL until it is answered, and again once it has been asked about other kinds or queues than the answer has.
 * It is good until the next question or answer. */
const LinkSteering *host_link_steering(const Host *host, const Link *link);

/* Gives an empty `steering` the threads of the last answer, so that reading need not search /proc. */
int link_steering_recall_threads(LinkSteering *steering, const LinkSteering *last);
/* This blocks. */
int link_steering_read(const Kernel *kernel, const char *link_name, int ifindex, const SteeringRequest *request,
                       LinkSteering *steering);
bool link_steering_equal(const LinkSteering *a, const LinkSteering *b);
void link_steering_done(LinkSteering *steering);
