/* SPDX-License-Identifier: MIT */
/* The daemon: one World, one event loop, and one reconcile pass that every event leads to. */
#pragma once

#include "apply/apply.h"
#include "bus/bus.h"
#include "status/build.h"
#include "status/cache.h"
#include "watch/watch.h"
#include "worker.h"

typedef struct Options {
        const char *config, *root;
        bool oneshot, dry_run, revert;
} Options;

typedef struct Manager {
        Options options;
        World world;
        WriteMonitor writes;
        bool coherent; /* the last refresh succeeded, so the world may be planned on */
        DaemonStatus status;
        int lock;

        sd_event *event;
        sd_event_source *tick, *pass, *echo, *alarm, *tidy, *progress, *deadline;
        Watch watch;
        Systemd systemd;
        Bus bus;
        Worker surveyor, mover, scripts;

        /* For the next pass. */
        Cause cause;
        bool new_sample;
        bool only_sightings; /* nothing else has asked for it */
        usec_t stale_since;  /* of the first event that it answers; 0 for none */
        usec_t not_before;
        bool irqs_once; /* place interrupts although irqbalance.service is stopped */

        bool taken_over; /* from irqbalance */
        bool measuring;  /* a decision waits for a survey or a sample */
        bool unsettled;  /* the planner has something under observation */
        bool ready, on_bus, failing, news;
        unsigned n_failed; /* writes, in the last pass */
        uint64_t n_announced, members_digest;
        size_t sweep; /* the next interrupt that the rolling check looks at */
        Strings said; /* remarks that are made only once */

        StatusCache cache;
} Manager;

#define MANAGER_CLOSED ((Manager){ .world = WORLD_CLOSED, .writes = WRITE_MONITOR_CLOSED, .lock = -1 })

/* manager.c */
int manager_open(Manager *manager, const Options *options);
int manager_run(Manager *manager);
void manager_done(Manager *manager);
/* Only the holder of the lock writes to the machine or to the state. Logs its failures. */
int manager_take_lock(Manager *manager);
/* Follows from the rules and the state. */
int manager_update_mode(Manager *manager);
void manager_schedule_pass(Manager *manager);
/* Has a pass run by then at the latest. */
void manager_wake_at(Manager *manager, usec_t time);
/* Answers those who wait for the daemon to have acted, once it has. */
void manager_check_progress(Manager *manager);
void manager_say_once(Manager *manager, int level, const char *message);

static inline bool manager_is_acting(const Manager *manager) {
        return manager->status.mode == MODE_ACTING || manager->status.mode == MODE_HALTED;
}

/* reconcile.c */
int reconcile(Manager *manager);
/* Most new processes are none of our business. Returns true if these were not, so that no pass is needed. */
bool reconcile_dismiss_sightings(Manager *manager);
int reconcile_revert(Manager *manager);

/* inspect.c: the periodic check. Each returns 1 if it calls for a pass. */
int inspect_host(Manager *manager);
int inspect_all_irqs(Manager *manager);

/* commands.c */
int manager_run_command(void *userdata, const Command *command, sd_bus_error *error);
int manager_reload(Manager *manager, sd_bus_error *error);

/* migration.c */
int migration_advance(Manager *manager, const Plan *plan, usec_t time);
/* For a report: notes how far a move has come, and asks for figures that are missing or old. */
void migration_update_figures(Manager *manager, usec_t time);

/* scripts.c */
int scripts_ask(Manager *manager);
