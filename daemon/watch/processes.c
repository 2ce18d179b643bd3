/* SPDX-License-Identifier: MIT */
/* The proc connector. While anyone listens, every fork on the host builds a message, so it is open
 * only while there are service rules. */

#include "kernel/process-events.h"
#include "watch/sources.h"

#define EVENTS_PER_TURN 512
/* Events wait in the socket for this long, so that a fork storm wakes us in batches. */
#define REST (20 * USEC_PER_MSEC)
/* Past this, reading every process is cheaper. */
#define SIGHTINGS_MAX 4096

static void sight(Watch *watch, pid_t pid, pid_t tid) {
        Sightings *sightings = &watch->world->sightings;
        const Sighting *last = sightings->n > 0 ? &sightings->items[sightings->n - 1] : NULL;

        if (last && last->pid == pid && last->tid == tid)
                return;
        watch->on_stale(watch->userdata,
                        sightings->n < SIGHTINGS_MAX && vector_append(sightings, ((Sighting){ pid, tid })) >= 0
                                ? 0
                                : STALE_PROCESSES,
                        NULL);
}

/* It is a member, or may turn out to be one at the next pass. */
static bool is_of_interest(const Watch *watch, pid_t pid) {
        const Sightings *sightings = &watch->world->sightings;

        for (size_t i = sightings->n, looked = 0; i-- > 0 && looked < 64; looked++)
                if (sightings->items[i].pid == pid)
                        return true;
        return members_find(&watch->world->state.members, pid);
}

static int on_rested(sd_event_source *source, uint64_t time, void *userdata) {
        Watch *watch = userdata;

        (void) sd_event_source_set_enabled(watch->processes.source, SD_EVENT_ON);
        return 0;
}

static void rest(Watch *watch) {
        if (sd_event_source_get_enabled(watch->processes.source, NULL) > 0 &&
            sd_event_source_set_time_relative(watch->connector_rest, REST) >= 0 &&
            sd_event_source_set_enabled(watch->connector_rest, SD_EVENT_ONESHOT) >= 0)
                (void) sd_event_source_set_enabled(watch->processes.source, SD_EVENT_OFF);
}

static void handle(Watch *watch, const ProcessEvent *event) {
        pid_t tid = event->tid, pid = event->pid;

        switch (event->kind) {
        case PROCESS_FORKED:
                if (is_of_interest(watch, tid == pid ? event->parent_pid : pid))
                        sight(watch, pid, tid == pid ? 0 : tid);
                break;
        case PROCESS_EXECUTED:
                sight(watch, pid, 0);
                break;
        case PROCESS_RENAMED:
                /* systemd names its child "(nginx)" before it has set that child's CPUs. */
                if (tid == pid ? event->name[0] != '(' : is_of_interest(watch, pid))
                        sight(watch, pid, tid == pid ? 0 : tid);
                break;
        case PROCESS_EXITED:
                if (members_find(&watch->world->state.members, pid))
                        sight(watch, pid, tid == pid ? 0 : tid);
                break;
        case PROCESS_EVENTS_LOST:
                watch->on_stale(watch->userdata, STALE_PROCESSES, NULL);
        }
}

static int on_events(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Watch *watch = userdata;
        ProcessEvent event;

        rest(watch);
        for (int i = 0; i < EVENTS_PER_TURN && process_events_next(watch->world->host.kernel, fd, &event) > 0; i++)
                handle(watch, &event);
        return 0;
}

int watch_processes(Watch *watch, bool on) {
        int r, fd;

        if (!on) {
                fd = watch->processes.source ? sd_event_source_get_io_fd(watch->processes.source) : -1;
                listener_close(&watch->processes);
                if (fd >= 0)
                        process_events_close(watch->world->host.kernel, fd);
                watch->connector_rest = sd_event_source_disable_unref(watch->connector_rest);
                watch->connector_tried = false;
                return 0;
        }
        if (watch->connector_tried)
                return 0;

        watch->connector_tried = true;
        fd = process_events_open(watch->world->host.kernel);
        if (fd < 0)
                return fd;
        r = sd_event_add_io(watch->event, &watch->processes.source, fd, EPOLLIN, on_events, watch);
        if (r < 0) {
                process_events_close(watch->world->host.kernel, fd);
                return r;
        }
        return sd_event_add_time_relative(watch->event, &watch->connector_rest, CLOCK_MONOTONIC, REST, USEC_PER_MSEC,
                                          on_rested, watch);
}
