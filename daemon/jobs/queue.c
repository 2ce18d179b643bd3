/* SPDX-License-Identifier: MIT */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "jobs/queue.h"

/* Long enough for a cancelled policy script to be killed. */
#define PARTING_WAIT_MSEC 300

struct JobQueue {
        Kernel *kernel;
        int fd;

        pthread_mutex_t mutex; /* It guards the rest. */
        Job *done;
        unsigned n_running;
        bool closed; /* The last job to end then frees the queue. */
};

int job_queue_new(Kernel *kernel, JobQueue **ret) {
        _cleanup_close_ int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        JobQueue *queue;

        if (fd < 0)
                return negative_errno();
        queue = malloc(sizeof(JobQueue));
        if (!queue)
                return -ENOMEM;

        *queue = (JobQueue){ kernel_ref(kernel), TAKE_FD(fd), PTHREAD_MUTEX_INITIALIZER };
        *ret = queue;
        return 0;
}

static void destroy(JobQueue *queue) {
        while (queue->done) {
                Job *job = queue->done;

                queue->done = job->next;
                job->type->free(job);
        }
        kernel_unref(queue->kernel);
        close(queue->fd);
        free(queue);
}

/* Returns whether no job is running any more. */
static bool close_if_idle(JobQueue *queue, bool anyway) {
        bool idle;

        pthread_mutex_lock(&queue->mutex);
        idle = queue->n_running == 0;
        queue->closed = idle || anyway;
        pthread_mutex_unlock(&queue->mutex);
        return idle;
}

JobQueue *job_queue_free(JobQueue *queue) {
        bool waited_in_vain = false;
        eventfd_t count;

        if (!queue)
                return NULL;
        while (!close_if_idle(queue, waited_in_vain)) {
                if (waited_in_vain)
                        return NULL;
                waited_in_vain = poll(&(struct pollfd){ queue->fd, POLLIN }, 1, PARTING_WAIT_MSEC) <= 0;
                (void) eventfd_read(queue->fd, &count);
        }
        destroy(queue);
        return NULL;
}

int job_queue_fd(const JobQueue *queue) {
        return queue->fd;
}

static void *work(void *userdata) {
        Job *job = userdata;
        JobQueue *queue = job->queue;
        bool last;

        job->type->run(job);

        pthread_mutex_lock(&queue->mutex);
        job->next = queue->done;
        queue->done = job;
        last = --queue->n_running == 0 && queue->closed;
        (void) eventfd_write(queue->fd, 1);
        pthread_mutex_unlock(&queue->mutex);

        if (last)
                destroy(queue);
        return NULL;
}

static void count_running(JobQueue *queue, int change) {
        pthread_mutex_lock(&queue->mutex);
        queue->n_running += change;
        pthread_mutex_unlock(&queue->mutex);
}

int job_start(JobQueue *queue, Job *job, const JobType *type, void *userdata) {
        pthread_attr_t attributes;
        pthread_t thread;
        int r;

        assert(type->run && type->finish && type->free);
        assert(!job->type);

        *job = (Job){ type, userdata, queue->kernel, kernel_now(queue->kernel), .queue = queue };
        count_running(queue, 1);

        pthread_attr_init(&attributes);
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        r = -pthread_create(&thread, &attributes, work, job);
        pthread_attr_destroy(&attributes);
        if (r < 0)
                count_running(queue, -1);
        return r;
}

int job_queue_collect(JobQueue *queue) {
        eventfd_t count;
        int error = 0;
        Job *done;

        (void) eventfd_read(queue->fd, &count);
        pthread_mutex_lock(&queue->mutex);
        done = TAKE_PTR(queue->done);
        pthread_mutex_unlock(&queue->mutex);

        while (done) {
                Job *job = done;
                int r = job->type->finish(job, job->userdata);

                if (r < 0 && error == 0)
                        error = r;
                done = job->next;
                job->type->free(job);
        }
        return error;
}
