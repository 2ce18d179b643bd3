/* SPDX-License-Identifier: MIT */
/* Asks PID 1 about units, in a job, because it answers nobody while it reloads. */

#include "jobs/workers.h"

typedef struct UnitJob {
        Job job;
        UnitSettingsList units;
        int result;
} UnitJob;

static void run(Job *job) {
        UnitJob *asking = (UnitJob *) job;

        asking->result = unit_settings_read(&asking->units, job->kernel, true);
}

static int finish(Job *job, void *userdata) {
        UnitReader *reader = userdata;
        UnitJob *asking = (UnitJob *) job;
        Inputs *inputs = reader->context->inputs;
        int r = asking->result < 0 ? asking->result : unit_table_take_answers(&inputs->workloads.units, &asking->units);

        reader->current = NULL;
        if (r < 0) {
                unit_table_expire(&inputs->workloads.units);
                return r;
        }
        if (r > 0)
                inputs_mark(inputs, STALE_UNIT_ANSWERS);
        return unit_reader_tend(reader);
}

static void free_job(Job *job) {
        unit_settings_list_done(&((UnitJob *) job)->units);
        free(job);
}

static const JobType unit_job = { run, finish, free_job };

int unit_reader_tend(UnitReader *reader) {
        _cleanup_(unit_settings_list_done) UnitSettingsList units = {};
        UnitTable *table = &reader->context->inputs->workloads.units;
        UnitJob *job;
        int r;

        r = reader->current ? 0 : unit_table_take_questions(table, &units);
        if (r < 0 || units.n == 0)
                return r;

        job = calloc(1, sizeof(UnitJob));
        if (job)
                job->units = TAKE_STRUCT(units);
        r = job ? job_start(reader->context->queue, &job->job, &unit_job, reader) : -ENOMEM;
        if (r >= 0) {
                reader->current = &job->job;
                return 0;
        }
        if (job)
                free_job(&job->job);
        unit_table_expire(table);
        return r;
}
