/* SPDX-License-Identifier: MIT */
#include "kernel/backend.h"

int process_events_open(const Kernel *kernel) {
        return kernel->backend->open_events(kernel);
}

int process_events_next(const Kernel *kernel, int fd, ProcessEvent *ret) {
        assert(fd >= 0);
        return kernel->backend->next_event(kernel, fd, ret);
}

void process_events_close(const Kernel *kernel, int fd) {
        if (fd >= 0)
                kernel->backend->close_events(fd);
}
