/* SPDX-License-Identifier: MIT */
/* Suspend takes CPUs offline and resets devices without an event for either. It does show as a
 * jump of the wall clock, and as time that the monotonic clock has missed. */

#include <sys/timerfd.h>

#include "watch/sources.h"

static usec_t time_asleep(void) {
        usec_t awake = now();

        return clock_usec(CLOCK_BOOTTIME) - awake;
}

static int arm(int fd) {
        struct itimerspec never = { .it_value.tv_sec = sizeof(time_t) > 4 ? (time_t) UINT32_MAX : INT32_MAX };

        return timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL) < 0 && errno != ECANCELED
                       ? negative_errno()
                       : 0;
}

static int on_clock_jump(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Watch *watch = userdata;
        usec_t slept = time_asleep();

        if (slept > watch->slept + 100 * USEC_PER_MSEC)
                watch->on_stale(watch->userdata, STALE_TOPOLOGY, "");
        watch->slept = slept;
        return arm(fd);
}

int watch_resume(Watch *watch) {
        _cleanup_close_ int fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
        int r = fd < 0 ? negative_errno() : arm(fd);

        if (r < 0)
                return r;
        r = sd_event_add_io(watch->event, &watch->resume, fd, EPOLLIN, on_clock_jump, watch);
        if (r < 0)
                return r;
        watch->slept = time_asleep();
        fd = -1;
        return sd_event_source_set_io_fd_own(watch->resume, true);
}
