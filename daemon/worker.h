/* SPDX-License-Identifier: MIT */
/* Runs what can block on a thread of its own, and reports back on the event loop. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct Worker {
        void (*run)(void *job);    /* on the thread; it may touch nothing but its job */
        void (*finish)(void *job); /* on the loop, also after a cancellation */
        void *job;                 /* NULL while idle */
        atomic_bool cancelled;
        pthread_t thread;
        sd_event_source *done;
        int fd;
} Worker;

/* After a failure, the job is still the caller's. */
int worker_start(Worker *worker, sd_event *event, void (*run)(void *), void (*finish)(void *), void *job);
/* Cancels the job and waits for it. */
void worker_stop(Worker *worker);
