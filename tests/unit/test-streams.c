/* SPDX-License-Identifier: MIT */
/* What takes minutes to happen to a stream of short jobs. */

#include "apply/streams.h"
#include "test.h"

#define SECONDS(n) (USEC_PER_HOUR + (usec_t) (n) *USEC_PER_SEC)

typedef struct Scene {
        Streams streams;
        Inputs inputs; /* Its one registration is the job that still runs. */
        Rule running;
        Registration registration;
        unsigned n_entries, n_sums, n_jobs;
        uint64_t n_threads;
        Placement last; /* Without its texts. */
} Scene;

static int take_entry(void *userdata, const Placement *placement, const char *cpus) {
        Scene *scene = userdata;

        scene->n_entries++;
        scene->n_sums += placement->n_jobs > 0;
        scene->n_jobs += placement->n_jobs ?: 1;
        scene->n_threads += placement->count;
        scene->last = (Placement){ .time = placement->time, .cause = placement->cause };
        return 0;
}

#define SINK(scene) (&(EntrySink){ take_entry, (scene) })

static void add(Scene *scene, pid_t pid, Cause cause, usec_t time) {
        Placement placement = { .time = time,
                                .subject = "job",
                                .action = ACTION_MOVE_THREADS,
                                .cause = cause,
                                .from = "0-7",
                                .to = "4-7",
                                .count = 2,
                                .message = "moved." };
        Routine routine = { cause == CAUSE_PROCESS ? "jobs" : NULL, .job.pid = pid };

        assert_int_equal(streams_add(&scene->streams, &placement, NULL, &routine, time, SINK(scene)), 0);
}

static void tend(Scene *scene, usec_t time, bool all) {
        assert_int_equal(streams_tend(&scene->streams, &scene->inputs, time, all, SINK(scene)), 0);
}

/* Five jobs have come and gone, so the entries of the next are held. That has PID 6, and keeps running. */
static void start_stream(Scene *scene) {
        scene->running.match.pid = 6;
        scene->registration.rule = &scene->running;
        scene->inputs.undo.registrations = (typeof(scene->inputs.undo.registrations)){ &scene->registration, 1, 1 };
        for (pid_t pid = 1; pid <= 6; pid++)
                add(scene, pid, CAUSE_PROCESS, SECONDS(0));
        tend(scene, SECONDS(0), false);
        assert_int_equal(scene->n_entries, 5);
}

static void test_a_day_of_jobs_takes_a_line_in_ten_minutes(void **state) {
        Scene scene = {};

        for (int second = 1; second <= 86400; second++) {
                add(&scene, second, CAUSE_PROCESS, SECONDS(second));
                tend(&scene, SECONDS(second), second == 86400);
        }
        assert_in_range(scene.n_sums, 140, 150);
        assert_int_equal(scene.n_entries, 5 + scene.n_sums);
        assert_int_equal(scene.n_jobs, 86400);
        assert_int_equal(scene.n_threads, 2 * 86400);
        streams_done(&scene.streams);
}

static void test_a_job_that_lasts_is_logged_late_with_its_own_time(void **state) {
        Scene scene = {};

        start_stream(&scene);
        assert_int_equal(streams_deadline(&scene.streams), SECONDS(30));
        tend(&scene, SECONDS(29), false);
        assert_int_equal(scene.n_entries, 5);
        tend(&scene, SECONDS(30), false);
        assert_int_equal(scene.n_entries, 6);
        assert_int_equal(scene.last.time, SECONDS(0));
        assert_int_equal(streams_deadline(&scene.streams), 0);
        streams_done(&scene.streams);
}

static void test_a_move_that_matters_is_not_held(void **state) {
        Scene scene = {};

        start_stream(&scene);
        add(&scene, 6, CAUSE_FAILOVER, SECONDS(1));
        assert_int_equal(scene.n_entries, 7);
        assert_int_equal(scene.last.cause, CAUSE_FAILOVER);
        streams_done(&scene.streams);
}

static void test_a_stream_ends_when_it_is_quiet(void **state) {
        Scene scene = {};

        start_stream(&scene);
        tend(&scene, SECONDS(30), false);
        tend(&scene, SECONDS(700), false);
        assert_int_equal(scene.streams.streams.n, 0);
        add(&scene, 7, CAUSE_PROCESS, SECONDS(700));
        assert_int_equal(scene.n_entries, 7);
        streams_done(&scene.streams);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_day_of_jobs_takes_a_line_in_ten_minutes),
                cmocka_unit_test(test_a_job_that_lasts_is_logged_late_with_its_own_time),
                cmocka_unit_test(test_a_move_that_matters_is_not_held),
                cmocka_unit_test(test_a_stream_ends_when_it_is_quiet),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
