/* SPDX-License-Identifier: MIT */
/* Hears from PID 1 that a unit has started, or that unit files have been read again. */

#include "watch/sources.h"

static int on_signal(sd_bus_message *message, void *userdata, sd_bus_error *error) {
        Watch *watch = userdata;
        const char *job, *unit;
        uint32_t id;
        int starting;

        if (sd_bus_message_is_signal(message, SYSTEMD_MANAGER, "JobRemoved") &&
            sd_bus_message_read(message, "uos", &id, &job, &unit) >= 0) {
                if (workloads_concern_unit(&watch->inputs->workloads, unit))
                        watch->on_stale(watch->userdata, STALE_CGROUPS | STALE_SELECTORS, NULL);
        } else if (sd_bus_message_is_signal(message, SYSTEMD_MANAGER, "UnitFilesChanged") ||
                   (sd_bus_message_is_signal(message, SYSTEMD_MANAGER, "Reloading") &&
                    sd_bus_message_read(message, "b", &starting) >= 0 && !starting))
                watch->on_stale(watch->userdata, STALE_UNITS, NULL);
        return 0;
}

void watch_units(Watch *watch, bool on) {
        watch->systemd->on_signal = on ? on_signal : NULL;
        watch->systemd->signal_data = watch;
        (void) systemd_listen(watch->systemd);
}
