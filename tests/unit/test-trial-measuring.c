/* SPDX-License-Identifier: MIT */
/* The command that measures, the number in its output, and a service's own times. */

#include <math.h>
#include <poll.h>
#include <sys/syscall.h>

#include "test.h"
#include "trial/command.h"
#include "trial/effort.h"
#include "trial/figure.h"

#define SECOND (USEC_PER_SEC * NSEC_PER_USEC)

static int find(const char *output, Figure *ret) {
        _cleanup_free_ char *text = strdup(output);

        assert_non_null(text);
        return figure_find(text, strlen(output), ret);
}

static void test_the_last_number_counts(void **state) {
        static const struct {
                const char *output;
                double value;
                const char *unit;
        } cases[] = {
                { "  22464657 requests in 30.00s, 17.76GB read\nRequests/sec: 748868.53\nTransfer/sec:    606.33MB\n",
                  606.33, "MB" },
                { "latency average = 11.013 ms\ntps = 896.967014 (without initial connection time)\n", 896.967014, "" },
                { "# TYPE requests counter\nrequests_total{code=\"200\"} 1.027e+06\n", 1027000, "" },
                { "0.004512", 0.004512, "" },
                { "\"GET\",\"81300.81\"\r\n", 81300.81, "" },
                { "{\"p99\":12.5,\"host\":\"web1\"}", 12.5, "" },
                { "7 on eth0 of 198.18.0.2, x86_64, version 1.2.3, commit 3fa9c", 7, "" },
                { "change: -3.5", -3.5, "" },
                { "-4", -4, "" },
                { "+.5", 0.5, "" },
                { "2E-3", 0.002, "" },
                { "interval 0.0-10.5", 10.5, "" },
                { "It took 12.", 12, "" },
                { "waiting...5", 5, "" },
                { "1,234,567.8 ops", 1234567.8, "" },
                { "5001,400,300", 300, "" },
                { "0,125", 125, "" },
                { "10,200,30", 30, "" },
                { "99.5%", 99.5, "" },
                { "mean 250µs", 250, "µs" },
                { "3errors", 3, "errors" },
                { "\033[1;32m42\033[0m\n", 42, "" },
                { "1\r2\r3 information", 3, "" },
        };

        FOREACH_ARRAY(one, cases) {
                Figure figure = {};

                if (find(one->output, &figure) < 0 || figure.value != one->value || !streq(figure.unit, one->unit))
                        fail_msg("'%s' gave %g%s", one->output, figure.value, figure.unit);
        }
}

static void test_what_is_no_number(void **state) {
        char binary[] = "1\0\xff 2\033[";
        Figure figure;

        assert_int_equal(find("", &figure), -ENODATA);
        assert_int_equal(find("eth0 is up. - e5", &figure), -ENODATA);
        assert_int_equal(find("10 clients\n  tps = -nan \nbye", &figure), -ERANGE);
        assert_string_equal(figure.line, "tps = -nan");
        assert_int_equal(find("1 +Inf", &figure), -ERANGE);
        assert_int_equal(find("1e999", &figure), -ERANGE);

        assert_int_equal(figure_find(binary, sizeof(binary) - 1, &figure), 0);
        assert_true(figure.value == 2);
}

static void test_units_of_one_kind_are_converted(void **state) {
        Figure figure = { 1.5, "MB" };

        assert_int_equal(figure_convert(&figure, "KB"), 0);
        assert_true(figure.value == 1536);
        assert_int_equal(figure_convert(&figure, "ms"), -EINVAL);
        figure = (Figure){ 980, "us" };
        assert_int_equal(figure_convert(&figure, "ms"), 0);
        assert_true(fabs(figure.value - 0.98) < 1e-12);
        assert_int_equal(figure_convert(&(Figure){ 1, "rps" }, "rps"), 0);
        assert_int_equal(figure_convert(&(Figure){ 1, "rps" }, "qps"), -EINVAL);
}

static CommandRun *start(sd_event *event, const char *command, usec_t limit) {
        CommandRun *run = NULL;
        sigset_t mask;

        sigemptyset(&mask);
        sigaddset(&mask, SIGCHLD);
        sigprocmask(SIG_BLOCK, &mask, NULL);
        assert_int_equal(command_start(event, command, limit, &run), 0);
        return run;
}

static void test_only_the_end_of_a_long_output_is_kept(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        _cleanup_(command_freep) CommandRun *run = NULL;
        Figure figure;

        assert_true(sd_event_new(&event) >= 0);
        run = start(event, "seq 500000 >&2; seq 1000000; exit 3", USEC_PER_HOUR);
        while (!run->over)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        assert_int_equal(run->status, 3);
        assert_int_equal(figure_find(run->output.text, run->output.size, &figure), 0);
        assert_true(figure.value == 1000000);
        assert_true(endswith(run->errors.text, "\n500000\n"));
}

static void test_a_command_that_hangs_is_ended_with_its_children(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        _cleanup_close_ int child = -1;
        CommandRun *run;

        assert_true(sd_event_new(&event) >= 0);
        run = start(event, "(trap '' TERM; exec sleep 600) & echo $!; wait", USEC_PER_HOUR);
        while (run->output.size == 0)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        child = (int) syscall(SYS_pidfd_open, strtol(run->output.text, NULL, 10), 0);
        assert_true(child >= 0);

        assert_true(sd_event_source_set_time(run->timer, now()) >= 0);
        while (!run->over)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        assert_true(run->timed_out);
        command_free(run);
        assert_int_equal(poll(&(struct pollfd){ child, POLLIN }, 1, 60000), 1);
}

static void test_threads_that_come_and_go(void **state) {
        ThreadTimes before[] = { { 1, 1 * SECOND, 1 * SECOND },
                                 { 2, 5 * SECOND, 5 * SECOND },
                                 { 3, 9 * SECOND, 9 * SECOND } };
        ThreadTimes after[] = { { 1, 2 * SECOND, 1 * SECOND },
                                { 3, 1 * SECOND, 2 * SECOND },
                                { 4, 2 * SECOND, 1 * SECOND } };
        EffortSample first = { 0, { before, 3 } }, second = { 2 * USEC_PER_SEC, { after, 3 } };
        Effort effort = effort_between(&first, &second);

        assert_true(effort.running == 2 && effort.waiting == 1.5);
        first.has_total = second.has_total = true;
        second.total_running = 5 * USEC_PER_SEC;
        assert_true(effort_between(&first, &second).running == 2.5);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_last_number_counts),
                cmocka_unit_test(test_what_is_no_number),
                cmocka_unit_test(test_units_of_one_kind_are_converted),
                cmocka_unit_test(test_only_the_end_of_a_long_output_is_kept),
                cmocka_unit_test(test_a_command_that_hangs_is_ended_with_its_children),
                cmocka_unit_test(test_threads_that_come_and_go),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
