/* SPDX-License-Identifier: MIT */
/* `systemctl set-property` changes a slice's cpuset with no reload and no signal, but it does leave a file:
 * system.control/UNIT.d/50-AllowedCPUs.conf. */

#include <sys/inotify.h>

#include "watch/sources.h"

#define EVENTS (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE | IN_ONLYDIR)

static const char *const parents[] = { "etc/systemd", "run/systemd" };

static void add_watch(const Watch *watch, int fd, const char *folder, const char *name) {
        char path[2 * PATH_MAX];

        (void) inotify_add_watch(fd, FORMAT(path, "%s/%s/%s", kernel_root(watch->inputs->host.kernel), folder, name),
                                 EVENTS);
}

static bool is_unit_folder(const char *name) {
        return endswith(name, ".slice.d") || endswith(name, ".service.d");
}

/* A folder that is watched already stays so, and the kernel drops the watch of one that goes. */
static void watch_folders(const Watch *watch, int fd) {
        FOREACH_ARRAY(parent, parents) {
                _cleanup_(strings_done) Strings names = {};
                char control[64];

                add_watch(watch, fd, *parent, "");
                add_watch(watch, fd, FORMAT(control, "%s/system.control", *parent), "");
                if (kernel_list(watch->inputs->host.kernel, &names, "%s", control) < 0)
                        continue;
                FOREACH(name, names)
                        if (is_unit_folder(*name))
                                add_watch(watch, fd, control, *name);
        }
}

static int on_events(sd_event_source *source, int fd, uint32_t unused, void *userdata) {
        _Alignas(struct inotify_event) char buffer[4096];
        ssize_t size = read(fd, buffer, sizeof(buffer));
        bool new_folder = false, changed = false;
        const struct inotify_event *event;
        Watch *watch = userdata;

        for (ssize_t offset = 0; offset < size; offset += (ssize_t) (sizeof(*event) + event->len)) {
                event = (const void *) (buffer + offset);
                const char *name = event->len > 0 ? event->name : "";

                new_folder |= (event->mask & IN_Q_OVERFLOW) ||
                              ((event->mask & IN_CREATE) && (streq(name, "system.control") || is_unit_folder(name)));
                changed |= glob_matches("50-*Allowed*.conf", name) || streq(name, "system.conf");
        }

        /* The file may have been written before its folder was watched. */
        if (new_folder)
                watch_folders(watch, fd);
        if (new_folder || changed)
                watch->on_stale(watch->userdata, STALE_UNITS | STALE_THREADS, NULL);
        return 0;
}

int watch_unit_properties(Watch *watch, bool on) {
        _cleanup_close_ int fd = -1;
        int r;

        watch->unit_properties = sd_event_source_disable_unref(watch->unit_properties);
        if (!on)
                return 0;

        fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        if (fd < 0)
                return negative_errno();
        r = sd_event_add_io(watch->event, &watch->unit_properties, fd, EPOLLIN, on_events, watch);
        if (r < 0)
                return r;
        watch_folders(watch, TAKE_FD(fd));
        return sd_event_source_set_io_fd_own(watch->unit_properties, true);
}
