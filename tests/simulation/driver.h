/* SPDX-License-Identifier: MIT */
/* Stands in for the manager, which runs a Reconciler, and for the PID 1 that reads its drop-ins. */
#pragma once

#include "commands.h"
#include "model.h"

typedef struct Driver {
        Model *model;
        bool running;
        Reconciler reconciler;
        PassRequest request;
        bool pass_due;

        bool reload_owed;
        Mask start_cpus[N_SERVICES]; /* As PID 1 last read them from the drop-ins. */
} Driver;

void driver_start(Driver *driver);
/* The daemon gets no chance to store anything. */
void driver_kill(Driver *driver);
void driver_stop(Driver *driver);

/* Asks for a pass, as an event would, if there is a daemon to hear it. */
void driver_notify(Driver *driver, Stale stale);
void driver_notify_job(Driver *driver, UnitId unit);
/* The daemon empties its socket, which it does some time before the pass that follows. */
void driver_hear(Driver *driver);
/* Lets the daemon run until it has nothing left to do. */
void driver_turn(Driver *driver);
/* Returns when the daemon would answer, or earlier if it waits for PID 1. */
void driver_command(Driver *driver, const Command *command);
void driver_reload_pid1(Driver *driver);
