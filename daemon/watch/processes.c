/* SPDX-License-Identifier: MIT */
/* Wakes the finder when there are process events. The socket is the finder's, which also empties it before
 * each refresh, so that no birth is heard later than its thread is read. */

#include <fcntl.h>

#include "watch/sources.h"

/* Events wait in the socket for this long, so that a fork storm wakes us in batches. */
#define REST (20 * USEC_PER_MSEC)

static int on_rested(sd_event_source *source, uint64_t time, void *userdata) {
        Watch *watch = userdata;

        (void) sd_event_source_set_enabled(watch->processes, SD_EVENT_ON);
        return 0;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Watch *watch = userdata;

        if (workloads_take_events(&watch->inputs->workloads))
                watch->on_stale(watch->userdata, STALE_PROCESS_EVENTS, NULL);
        if (sd_event_source_set_time_relative(watch->processes_rest, REST) >= 0 &&
            sd_event_source_set_enabled(watch->processes_rest, SD_EVENT_ONESHOT) >= 0)
                (void) sd_event_source_set_enabled(source, SD_EVENT_OFF);
        return 0;
}

void watch_processes_done(Watch *watch) {
        watch->processes = sd_event_source_disable_unref(watch->processes);
        watch->processes_rest = sd_event_source_disable_unref(watch->processes_rest);
}

int watch_processes(Watch *watch) {
        const ProcessFinder *finder = &watch->inputs->workloads.finder;
        _cleanup_close_ int fd = -1;
        int r;

        if (finder->events >= 0 && watch->processes && watch->processes_opening == finder->n_openings)
                return 0;
        watch_processes_done(watch);
        if (finder->events < 0)
                return 0;

        /* The finder closes its own descriptor when it likes, and epoll must not be left with that one. */
        fd = fcntl(finder->events, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
                return negative_errno();
        r = sd_event_add_time_relative(watch->event, &watch->processes_rest, CLOCK_MONOTONIC, REST, USEC_PER_MSEC,
                                       on_rested, watch);
        if (r < 0)
                return r;
        r = sd_event_add_io(watch->event, &watch->processes, fd, EPOLLIN, on_readable, watch);
        if (r < 0)
                return r;

        fd = -1;
        watch->processes_opening = finder->n_openings;
        return sd_event_source_set_io_fd_own(watch->processes, true);
}
