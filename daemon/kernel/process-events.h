/* SPDX-License-Identifier: MIT */
/* Events for forks, executions, renames and exits. While anyone listens, the kernel builds a message
 * for every one of them on the host, so listen only while there is a use for them. */
#pragma once

#include "kernel/process.h"

typedef enum ProcessEventKind {
        PROCESS_FORKED,
        PROCESS_EXECUTED,
        PROCESS_RENAMED,
        PROCESS_EXITED,
        PROCESS_EVENTS_LOST,
} ProcessEventKind;

typedef struct ProcessEvent {
        ProcessEventKind kind;
        usec_t time; /* on kernel_now()'s clock */
        pid_t pid, tid;
        /* Of a fork. For a new thread, the kernel gives its process's parent, not the thread that made it. */
        pid_t parent_pid, parent_tid;
        char name[COMM_LENGTH + 1]; /* of a rename */
} ProcessEvent;

/* Returns a descriptor to poll. -EOPNOTSUPP where there are no events to be had. */
int process_events_open(const Kernel *kernel);
/* Returns 1, or 0 when there is no more for now. */
int process_events_next(const Kernel *kernel, int fd, ProcessEvent *ret);
void process_events_close(const Kernel *kernel, int fd);
