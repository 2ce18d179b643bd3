/* SPDX-License-Identifier: MIT */
/* The gate that every call but a command passes.
 *
 * sd-bus answers Get, GetAll, GetManagedObjects and Introspect by itself, from callbacks that cannot wait. So a call is
 * let through only when its Status is at hand and the Pacer allows it. Until then it waits here, and is later handed
 * back to sd-bus as if it had just arrived. Senders take turns. */
#pragma once

#include <systemd/sd-bus.h>

#include "bus/pacer.h"
#include "status/status.h"

/* Gives a reference, or -EAGAIN to be asked again shortly. */
typedef int (*StatusGetter)(void *userdata, StatusDetail detail, const Status **ret);

typedef struct WaitingCall {
        sd_bus_message *message;
        uint64_t turn;
        usec_t deadline;
} WaitingCall;

typedef struct Readers {
        StatusGetter get_status;
        void *userdata;

        const Status *status; /* that the current call is answered from */
        usec_t cpu_time;      /* at the start of that call */
        char last_sender[64];
        usec_t answered_at;
        Pacer pacer;

        VECTOR(WaitingCall) waiting; /* by turn */
        bool released;               /* the first of them is back with sd-bus */
        usec_t retry_at;
        sd_event_source *release, *finish;
} Readers;

int readers_open(Readers *readers, sd_event *event, StatusGetter get_status, void *userdata);
void readers_done(Readers *readers);
/* Drops the calls of a connection that has gone. */
void readers_clear(Readers *readers);

/* Returns as a filter does: 0 if sd-bus is to answer the call now, and 1 if it has been taken care of. */
int readers_admit(Readers *readers, sd_bus_message *call);
