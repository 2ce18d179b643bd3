/* SPDX-License-Identifier: MIT */
/* Whose a thread's CPUs are, which decides whether it may be moved or must be given back. */

#include "test.h"

typedef struct Scene {
        Members members;
        Member *member;
        Set online;
} Scene;

static int set_up(void **state) {
        _cleanup_free_ PackedSet *ours = NULL;
        Scene *scene = *state = calloc(1, sizeof(Scene));

        scene->online = fixture_set("0-7");
        scene->member = members_ensure(&scene->members, &(ProcessStat){ .id = 100, .start = 5 });
        scene->member->claim = members_add_claim(&scene->members, NULL, scene->online);
        return packed_store(&ours, fixture_set("4-7")) ?: claim_add(scene->member->claim, ours);
}

static int tear_down(void **state) {
        members_done(&((Scene *) *state)->members);
        free(*state);
        return 0;
}

static Ownership observe(Scene *scene, pid_t tid, uint64_t start, const char *cpus) {
        Task *task = member_ensure_task(scene->member, tid, start);

        task->seen = true;
        assert_int_equal(packed_store(&task->affinity, fixture_set(cpus))
                                 ?: member_classify_tasks(scene->member, &scene->online, &scene->online, NULL),
                         0);
        return task->ownership;
}

static void test_a_new_thread_is_told_by_its_mask(void **state) {
        assert_int_equal(observe(*state, 100, 5, "0-7"), TASK_FREE);
        assert_int_equal(observe(*state, 101, 6, "4-7"), TASK_OURS);
        assert_int_equal(observe(*state, 102, 6, "5"), TASK_PINNED);
}

static void test_a_thread_that_pins_itself_later_stays_pinned(void **state) {
        assert_int_equal(observe(*state, 101, 6, "4-7"), TASK_OURS);
        assert_int_equal(observe(*state, 101, 6, "2"), TASK_PINNED);
        assert_int_equal(observe(*state, 102, 6, "2"), TASK_PINNED);
        assert_int_equal(observe(*state, 102, 6, "4-7"), TASK_PINNED);
}

static void test_an_offline_cpu_does_not_make_a_pin(void **state) {
        Scene *scene = *state;

        assert_int_equal(observe(scene, 101, 6, "4-7"), TASK_OURS);
        set_remove(&scene->online, 5);
        assert_int_equal(observe(scene, 101, 6, "4,6-7"), TASK_OURS);
        assert_int_equal(observe(scene, 102, 7, "4,6-7"), TASK_OURS);
}

static void test_a_reused_id_inherits_nothing(void **state) {
        Scene *scene = *state;

        assert_int_equal(observe(scene, 101, 6, "2"), TASK_PINNED);
        assert_int_equal(observe(scene, 101, 900, "4-7"), TASK_OURS);
        scene->member = members_ensure(&scene->members, &(ProcessStat){ .id = 100, .start = 901 });
        assert_null(scene->member->claim);
        assert_int_equal(observe(scene, 100, 901, "4-7"), TASK_PINNED);
}

static void test_cpu_time_is_dated_when_it_is_read(void **unused) {
        _cleanup_(instance_freep) Instance *instance = instance_new(&(Rule){}, "");
        usec_t start = now();
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        Member member = {};

        assert_int_equal(kernel_open("/proc/self/fdinfo", &kernel), 0);
        assert_non_null(instance);
        assert_int_equal(vector_append(&instance->members, &member), 0);
        instance_measure(instance, kernel, start - USEC_PER_SEC);
        assert_true(instance->measured_at >= start);
}

#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
        const struct CMUnitTest tests[] = {
                scene_test(test_a_new_thread_is_told_by_its_mask),
                scene_test(test_a_thread_that_pins_itself_later_stays_pinned),
                scene_test(test_an_offline_cpu_does_not_make_a_pin),
                scene_test(test_a_reused_id_inherits_nothing),
                cmocka_unit_test(test_cpu_time_is_dated_when_it_is_read),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
