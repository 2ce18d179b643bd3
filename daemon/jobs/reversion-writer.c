/* SPDX-License-Identifier: MIT */
/* Writes the reversions that are to outlast a reboot, in a job, because that waits for the disk. */

#include "base/log.h"
#include "jobs/workers.h"

typedef struct ReversionJob {
        Job job;
        char *text;
        int result;
} ReversionJob;

static void run(Job *job) {
        ReversionJob *writing = (ReversionJob *) job;

        writing->result = kernel_replace_file_durably(job->kernel, PERSISTENT_PATH, writing->text);
}

static int finish(Job *job, void *userdata) {
        ReversionWriter *writer = userdata;
        Inputs *inputs = writer->context->inputs;
        int result = ((ReversionJob *) job)->result;

        writer->current = NULL;
        if (result < 0)
                log_error_errno(result, "Cannot write %s/" PERSISTENT_PATH, kernel_root(job->kernel));
        reversions_note_persisted(&inputs->undo.reversions, result);
        inputs_mark(inputs, STALE_PLAN);
        return 0;
}

static void free_job(Job *job) {
        free(((ReversionJob *) job)->text);
        free(job);
}

static const JobType reversion_job = { run, finish, free_job };

int reversion_writer_tend(ReversionWriter *writer) {
        Reversions *reversions = &writer->context->inputs->undo.reversions;
        ReversionJob *job;
        int r;

        if (writer->current || !reversions->persistent_dirty)
                return 0;

        job = calloc(1, sizeof(ReversionJob));
        if (!job)
                return -ENOMEM;
        r = reversions_take_persistent(reversions, &job->text);
        if (r >= 0)
                r = job_start(writer->context->queue, &job->job, &reversion_job, writer);
        if (r < 0) {
                free_job(&job->job);
                reversions_note_persisted(reversions, r);
                return r;
        }
        writer->current = &job->job;
        return 0;
}
