/* SPDX-License-Identifier: MIT */
/* The daemon. It joins the parts, and holds no state of theirs: events and commands become requests to the
 * scheduler, the scheduler runs the reconciler's passes, and what comes of them goes to PID 1 and the bus. */
#pragma once

#include "apply/systemd.h"
#include "bus/bus.h"
#include "reconciler.h"
#include "scheduler.h"
#include "status/cache.h"
#include "trial.h"
#include "watch/watch.h"

typedef enum Startup {
        STARTUP_JOINING_BUS,
        STARTUP_PLACING,
        STARTUP_DONE,
} Startup;

typedef struct Manager {
        sd_event *event;
        WriteMonitor writes;
        Reconciler reconciler;
        Scheduler scheduler;
        Watch watch;
        Systemd systemd;
        Bus bus;
        Trial trial;
        StatusCache cache;
        sd_event_source *jobs;

        Startup startup;
        usec_t starting_since; /* The end of the first pass. */
        int pass_error;        /* Of the last pass. */
        uint64_t n_announced;  /* The placements that the bus has heard of. */
        bool publish_due;      /* PID 1's status line and the bus's objects are out of date. */
} Manager;

#define MANAGER_CLOSED ((Manager){ .writes = WRITE_MONITOR_CLOSED, .reconciler = RECONCILER_CLOSED })

/* These log their failures. The manager may not move in memory. */
int manager_open(Manager *manager, const Options *options);
/* With `oneshot`, it is a failure if anything is not as it should be. */
int manager_run(Manager *manager);
void manager_done(Manager *manager);
