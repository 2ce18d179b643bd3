/* SPDX-License-Identifier: MIT */
/* When a process's pages are looked at again, and when a move is tried again. */

#include "plan/plan.h"
#include "test.h"
#include "tree.h"
#include "workloads/walks.h"

#define PID 100
#define START 777

static void test_a_process_rests_a_thousand_times_as_long_as_its_walk_took(void **state) {
        const ProcessIdentity process = { PID, START };
        const usec_t ended = USEC_PER_HOUR, rest = 19 * USEC_PER_SEC;
        _cleanup_(walks_done) Walks walks = {};
        MemoryUsage usage = {};

        tree_put(*state, "1000 default anon=1 N0=1\n", "proc/%d/numa_maps", PID);
        tree_put(*state, "19000", "proc/%d/walk-cost", PID);
        assert_int_equal(memory_usage_add_process(&usage, *state, PID), FACT_FOUND);
        assert_int_equal(walks_note(&walks, process, &usage, ended), 0);

        walks_expire(&walks, ended + rest - 1);
        assert_int_equal(walks_find(&walks, process, ended + rest - 1)->parts.items[0].bytes, 4 * KIB);
        assert_null(walks_find(&walks, (ProcessIdentity){ PID, START + 1 }, ended));
        assert_null(walks_find(&walks, process, ended + rest));
        walks_expire(&walks, ended + rest);
        assert_int_equal(walks.n, 0);
}

static void test_a_failed_move_is_tried_again_only_if_time_can_help(void **state) {
        static const struct {
                int error;
                usec_t rest, wait;
        } cases[] = {
                { -ENOMEM, USEC_PER_SEC, USEC_PER_MINUTE },
                { -EBUSY, USEC_PER_HOUR, USEC_PER_HOUR },
                { -EACCES, USEC_PER_SEC },
                { -EPERM, USEC_PER_SEC },
                { -ENODEV, USEC_PER_HOUR },
        };
        const usec_t ended = USEC_PER_HOUR;

        FOREACH_ARRAY(each, cases) {
                WorkloadMemory workload = { .serial = 1, .pages = { .due = 1, .rest = each->rest, .moving = true } };
                PlanMemory memory = { .workloads = { &workload, 1 } };

                plan_commit_pages_ended(&memory, 1, &(PageMoveResult){ .error = each->error }, ended);
                assert_int_equal(workload.pages.due, each->wait > 0 ? ended + each->wait : 0);
                plan_memory_retry(&memory);
                assert_int_equal(workload.pages.due, ended + (each->wait ?: each->rest));
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                tree_test(test_a_process_rests_a_thousand_times_as_long_as_its_walk_took),
                cmocka_unit_test(test_a_failed_move_is_tried_again_only_if_time_can_help),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
