/* SPDX-License-Identifier: MIT */
#include <sys/eventfd.h>

#include "worker.h"

static void *work(void *userdata) {
        Worker *worker = userdata;

        worker->run(worker->job);
        (void) eventfd_write(worker->fd, 1);
        return NULL;
}

static void collect(Worker *worker) {
        pthread_join(worker->thread, NULL);
        worker->done = sd_event_source_disable_unref(worker->done);
        worker->finish(TAKE_PTR(worker->job));
}

static int on_done(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        collect(userdata);
        return 0;
}

int worker_start(Worker *worker, sd_event *event, void (*run)(void *), void (*finish)(void *), void *job) {
        int r, fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

        if (fd < 0)
                return negative_errno();
        *worker = (Worker){ run, finish, job, .fd = fd };
        r = sd_event_add_io(event, &worker->done, fd, EPOLLIN, on_done, worker);
        if (r < 0)
                close(fd);
        else {
                sd_event_source_set_io_fd_own(worker->done, true);
                r = -pthread_create(&worker->thread, NULL, work, worker);
        }
        if (r < 0) {
                worker->done = sd_event_source_disable_unref(worker->done);
                worker->job = NULL;
        }
        return r;
}

void worker_stop(Worker *worker) {
        if (!worker->job)
                return;
        worker->cancelled = true;
        collect(worker);
}
