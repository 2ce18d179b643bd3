/* SPDX-License-Identifier: MIT */
/* Talks to PID 1 over its private socket, which is there before the system bus and without it. */
#pragma once

#include <systemd/sd-bus.h>
#include <systemd/sd-event.h>

#include "workloads/pid1.h"

typedef struct Systemd {
        sd_event *event;
        const Kernel *kernel;
        sd_bus *bus;
        sd_bus_message_handler_t on_signal; /* while set, the connection stays open */
        void *signal_data;
        void (*on_answer)(void *userdata);
        void *userdata;
        unsigned n_calls;
        bool reloading, reload_wanted, reload_failed;
        bool holds_back_irqbalance;
        bool irqbalance_ran, irqbalance_enabled; /* When we began to hold it back. */
} Systemd;

void systemd_done(Systemd *systemd);

/* Connects if there is a listener, and hangs up if there is nothing to do. Returns 1 on a new connection, before
 * which signals may have been missed. */
int systemd_listen(Systemd *systemd);
/* These do not wait; `on_answer` is called when PID 1 has answered. */
void systemd_reload(Systemd *systemd);
void systemd_retry_reload(Systemd *systemd);
/* Stops irqbalance.service, and keeps it from starting for as long as `on` holds. */
void systemd_hold_back_irqbalance(Systemd *systemd, bool on);

/* The debt is noted on disk before a drop-in changes, so that the next daemon makes up for one that died. */
void systemd_owe_reload(const Kernel *kernel);
void systemd_make_up_reload(Systemd *systemd);

/* Whether PID 1 has read every change to the drop-ins. */
static inline bool systemd_is_current(const Systemd *systemd) {
        return !systemd->reloading && !systemd->reload_wanted;
}

/* For the daemon's last moments; these block. */
bool systemd_is_stopping_us_for_good(Systemd *systemd);
int systemd_reload_and_wait(Systemd *systemd);
