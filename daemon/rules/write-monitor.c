/* SPDX-License-Identifier: MIT */
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/inotify.h>

#include "base/text.h"
#include "kernel/files.h"
#include "rules/write-monitor.h"

#define EVENTS (IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE)
#define RECENTLY USEC_PER_MINUTE

static void folder_done(WatchedFolder *folder) {
        strings_done(&folder->created);
        strings_done(&folder->written);
}

void write_monitor_open(WriteMonitor *monitor) {
        *monitor = (WriteMonitor){ .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
}

void write_monitor_done(WriteMonitor *monitor) {
        FOREACH(folder, monitor->folders)
                folder_done(folder);
        vector_done(&monitor->folders);
        closep(&monitor->fd);
        monitor->fd = -1;
}

static WatchedFolder *find_folder(const WriteMonitor *monitor, int watch) {
        FOREACH(folder, monitor->folders)
                if (folder->watch == watch)
                        return folder;
        return NULL;
}

/* Returns the watch, or -1. The kernel gives the same one for as long as the folder is the same. */
static int add_watch(const WriteMonitor *monitor, const char *folder) {
        return inotify_add_watch(monitor->fd, folder, EVENTS | IN_ONLYDIR | IN_EXCL_UNLINK);
}

int write_monitor_watch(WriteMonitor *monitor, const char *folder) {
        int watch = monitor ? add_watch(monitor, folder) : -1;

        if (watch < 0 || find_folder(monitor, watch))
                return 0;
        return vector_append(&monitor->folders, ((WatchedFolder){ watch, clock_usec(CLOCK_REALTIME) }));
}

static void forget_name(Strings *names, const char *name) {
        for (size_t i = names->n; i-- > 0;)
                if (streq(names->items[i], name)) {
                        free(names->items[i]);
                        vector_remove(names, i);
                }
}

static int take_event(WriteMonitor *monitor, const struct inotify_event *event) {
        WatchedFolder *folder = find_folder(monitor, event->wd);

        if (event->mask & IN_Q_OVERFLOW)
                return -ENOBUFS;
        if (folder && (event->mask & IN_IGNORED)) {
                folder_done(folder);
                vector_remove(&monitor->folders, folder - monitor->folders.items);
                return 0;
        }
        if (!folder || event->len == 0)
                return 0;

        if (event->mask & IN_CREATE)
                return strings_add_unique(&folder->created, event->name);
        if (event->mask & IN_MODIFY)
                return strings_add_unique(&folder->written, event->name);
        forget_name(&folder->created, event->name);
        forget_name(&folder->written, event->name);
        return 0;
}

static void note_lost_events(WriteMonitor *monitor) {
        FOREACH(folder, monitor->folders) {
                folder_done(folder);
                folder->blind_until = clock_usec(CLOCK_REALTIME);
        }
}

void write_monitor_dispatch(WriteMonitor *monitor) {
        _Alignas(struct inotify_event) char buffer[4096];
        bool lost = false;

        for (ssize_t size; (size = read(monitor->fd, buffer, sizeof(buffer))) > 0;)
                for (const char *p = buffer; p < buffer + size;) {
                        const struct inotify_event *event = (const struct inotify_event *) p;

                        lost |= take_event(monitor, event) < 0;
                        p += sizeof(*event) + event->len;
                }
        if (lost)
                note_lost_events(monitor);
}

/* Adds the names of the files in the folder that one process has open for writing. */
static int search_process(const char *pid, const char *folder, Strings *names) {
        _cleanup_(closedirp) DIR *descriptors = NULL;
        char path[PATH_MAX];
        struct stat link;

        descriptors = opendir(FORMAT(path, "/proc/%s/fd", pid));
        if (!descriptors)
                return is_shortage(-errno) ? -errno : 0;
        DIRECTORY_FOREACH(entry, descriptors) {
                /* The link is not followed, since it may lead to a filesystem that hangs. */
                ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof(path) - 1);
                const char *rest;

                path[MAX(length, 0)] = '\0';
                rest = startswith(path, streq(folder, "/") ? "" : folder);
                if (rest && rest == strrchr(path, '/') &&
                    fstatat(dirfd(descriptors), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                    (link.st_mode & S_IWUSR) && strings_add_unique(names, rest + 1) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* This is the machine's /proc even for a tree, whose files are written by real processes. Other users' processes are
 * left out: they cannot write the daemon's files, and a server may have a million sockets. */
static int search_writers(WatchedFolder *folder, const char *path, uid_t owner) {
        _cleanup_(strings_done) Strings names = {};
        _cleanup_(closedirp) DIR *proc = opendir("/proc");
        struct stat process;
        int r;

        if (!proc && is_shortage(-errno))
                return -errno;
        DIRECTORY_FOREACH(entry, proc) {
                if (!is_digit(entry->d_name[0]) || fstatat(dirfd(proc), entry->d_name, &process, 0) < 0 ||
                    (process.st_uid != 0 && process.st_uid != owner))
                        continue;
                r = search_process(entry->d_name, path, &names);
                if (r < 0)
                        return r;
        }
        folder_done(folder);
        folder->written = TAKE_STRUCT(names);
        folder->blind_until = 0;
        return 0;
}

static bool seems_unfinished(const WatchedFolder *folder, const char *name, const struct stat *st) {
        /* A file that is made by a link is complete, and is never closed under that name. */
        return strings_contain(&folder->written, name) || (st->st_size == 0 && strings_contain(&folder->created, name));
}

static bool is_in_doubt(const WatchedFolder *folder, const char *name, const struct stat *st) {
        usec_t written = (usec_t) st->st_mtim.tv_sec * USEC_PER_SEC + (usec_t) st->st_mtim.tv_nsec / 1000;
        bool recent = written + RECENTLY > clock_usec(CLOCK_REALTIME);

        /* Setting a file's time counts as a write too, and no close follows that. */
        if (seems_unfinished(folder, name, st))
                return !recent;
        return recent && written <= folder->blind_until;
}

int write_monitor_is_unfinished(WriteMonitor *monitor, const char *path, const struct stat *st) {
        _cleanup_(folder_done) WatchedFolder unwatched = { .blind_until = UINT64_MAX };
        char real[PATH_MAX], name[NAME_MAX + 1];
        WatchedFolder *folder;
        const char *parent;
        int r;

        if (!monitor || !realpath(path, real))
                return 0;
        FORMAT(name, "%s", last_component(real));
        parent = dirname(real);

        r = write_monitor_watch(monitor, parent);
        if (r < 0)
                return r;
        write_monitor_dispatch(monitor);
        folder = find_folder(monitor, add_watch(monitor, parent)) ?: &unwatched;
        if (is_in_doubt(folder, name, st)) {
                r = search_writers(folder, parent, st->st_uid);
                if (r < 0)
                        return r;
        }
        return seems_unfinished(folder, name, st);
}
