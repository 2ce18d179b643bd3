/* SPDX-License-Identifier: MIT */
/* Tells a file that is still being written. One that is cut short may well parse, and would then lift a ban.
 *
 * inotify reports each write and each close in a watched folder, so a file is unfinished from the one to the other.
 * It knows nothing of what came before the watch. For a file that was written just before, as when the daemon starts,
 * the open files in /proc are searched once. Nothing here waits for a writer. */
#pragma once

#include <sys/stat.h>

#include "base/clock.h"
#include "base/vector.h"

typedef struct WatchedFolder {
        int watch;
        usec_t blind_until; /* writes up to this time of day were not seen; 0 once /proc has made up for that */
        Strings created;    /* the names of files that have been made, and not closed since */
        Strings written;    /* the names of files that have been written to, and not closed since */
} WatchedFolder;

typedef struct WriteMonitor {
        int fd; /* negative without inotify, and /proc is then searched for every file that was written just now */
        VECTOR(WatchedFolder) folders;
} WriteMonitor;

#define WRITE_MONITOR_CLOSED ((WriteMonitor){ .fd = -1 })

void write_monitor_open(WriteMonitor *monitor);
void write_monitor_done(WriteMonitor *monitor);
/* Call this whenever `fd` is readable, so that the kernel's queue does not overflow. */
void write_monitor_dispatch(WriteMonitor *monitor);

/* These two take NULL for no monitor. A folder that does not exist is passed over. */
int write_monitor_watch(WriteMonitor *monitor, const char *folder);
/* Returns 1 if somebody is still writing the file, of which `st` tells. Watches its folder from now on. */
int write_monitor_is_unfinished(WriteMonitor *monitor, const char *path, const struct stat *st);
