/* SPDX-License-Identifier: MIT */
/* LD_PRELOAD: makes writes to affinity files fail as the kernel's can.
 *
 * NUMATUNE_INJECT is "ERRNO IRQ LIST": writing LIST to that interrupt fails with that number. "*" stands
 * for any interrupt or any list. */

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int injected_error(int fd, const char *data, size_t size) {
        const char *rule = getenv("NUMATUNE_INJECT");
        char link[64], path[4096] = "", pattern[128], value[64];
        char *irq, *list;
        long error;

        if (!rule || size == 0)
                return 0;
        error = strtol(rule, &irq, 10);
        list = strchr(++irq, ' ');
        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        snprintf(pattern, sizeof(pattern), "*/proc/irq/%.*s/smp_affinity_list", (int) (list - irq), irq);
        snprintf(value, sizeof(value), "%.*s", (int) size - 1, data);
        return readlink(link, path, sizeof(path) - 1) > 0 && fnmatch(pattern, path, 0) == 0 &&
                               fnmatch(list + 1, value, 0) == 0
                       ? (int) error
                       : 0;
}

ssize_t write(int fd, const void *data, size_t size) {
        ssize_t (*real)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
        int error = injected_error(fd, data, size);

        if (error == 0)
                return real(fd, data, size);
        errno = error;
        return -1;
}
