/* SPDX-License-Identifier: MIT */
/* Whose a thread's CPUs are, which decides whether it may be moved or must be given back.
 *
 * The tree has no events, so these are the answers that are left when descent has to be worked out. */

#include "test.h"
#include "tree.h"

#define PID 100

/* A service whose main thread we have moved from CPUs 0-7 to 4-7. */
typedef struct Scene {
        Kernel *kernel;
        Host host;
        RuleSet rules;
        Workloads workloads;
} Scene;

static void put_thread(const Scene *scene, pid_t tid, unsigned start, const char *cpus) {
        char text[128];

        FORMAT(text, "%d (a) S 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %u 0 0\n", tid, start);
        tree_put(scene->kernel, text, "proc/%d/task/%d/stat", PID, tid);
        if (tid == PID)
                tree_put(scene->kernel, text, "proc/%d/stat", PID);
        tree_put(scene->kernel, FORMAT(text, "Cpus_allowed_list:\t%s\n", cpus), "proc/%d/task/%d/status", PID, tid);
}

static Process *the_process(const Scene *scene) {
        Process *process = process_table_find(&scene->workloads.table, PID);

        assert_non_null(process);
        return process;
}

static Thread *observe(Scene *scene, pid_t tid, unsigned start, const char *cpus) {
        Thread *thread;

        put_thread(scene, tid, start, cpus);
        assert_true(workloads_refresh(&scene->workloads, &scene->host, SCAN_ALL, &(StartMasks){}) >= 0);
        thread = process_find_thread(the_process(scene), tid);
        assert_non_null(thread);
        return thread;
}

static void move_thread(Scene *scene, Thread *thread, const char *list) {
        _cleanup_(provenance_unrefp) Provenance *shared = NULL;
        _cleanup_free_ PackedSet *given = NULL;
        ProcessTable *table = &scene->workloads.table;
        Set cpus = fixture_set(list);

        assert_int_equal(packed_store(&given, cpus), 0);
        assert_int_equal(thread_announce_move(table, the_process(scene), thread,
                                              (Provenance){ .given = given, .since = kernel_now(scene->kernel) },
                                              &shared),
                         0);
        assert_int_equal(thread_set_affinity(scene->kernel, PID, thread->tid, &cpus), 0);
        assert_int_equal(thread_confirm_move(table, the_process(scene), thread, cpus), 0);
}

static int set_up(void **state) {
        char rules[] = "[service all]\nunit = *.service\ncpunodebind = 1\n";
        Scene *scene = malloc(sizeof(Scene));
        IdSpaces ids;

        assert_non_null(scene);
        assert_int_equal(tree_setup(state), 0);
        *scene = (Scene){ *state, HOST_CLOSED, .workloads = WORKLOADS_CLOSED };
        *state = scene;
        scene->host.kernel = scene->workloads.kernel = kernel_ref(scene->kernel);
        kernel_tree_set_clock(scene->kernel, USEC_PER_MINUTE);
        fixture_topology(&scene->host.topology, 2, 1, 2, 2);

        ids = topology_id_spaces(&scene->host.topology);
        assert_true(rule_set_from_text("test.conf", rules, &ids, &scene->rules) >= 0);
        assert_int_equal(workloads_set_rules(&scene->workloads, &scene->rules.services), 0);

        tree_put(scene->kernel, "0::/system.slice/a.service\n", "proc/%d/cgroup", PID);
        move_thread(scene, observe(scene, PID, 5, "0-7"), "4-7");
        return 0;
}

static int tear_down(void **state) {
        _cleanup_free_ Scene *scene = *state;

        workloads_done(&scene->workloads);
        rule_set_done(&scene->rules);
        host_done(&scene->host);
        *state = scene->kernel;
        return tree_teardown(state);
}

static void test_a_new_thread_is_told_by_its_mask(void **state) {
        assert_int_equal(observe(*state, 101, 6, "0-7")->owner, MASK_DEFAULT);
        assert_int_equal(observe(*state, 102, 6, "4-7")->owner, MASK_OURS);
        assert_int_equal(observe(*state, 103, 6, "5")->owner, MASK_PINNED);
}

static void test_a_new_thread_has_its_creators_original(void **state) {
        const Provenance *provenance = observe(*state, 101, 6, "4-7")->provenance;

        assert_non_null(provenance);
        assert_set(unpack(provenance->original), "0-7");
        assert_false(provenance->doubtful);
}

static void test_creators_that_disagree_leave_a_doubt(void **state) {
        const Provenance *provenance;

        move_thread(*state, observe(*state, 101, 6, "2"), "4-7");
        provenance = observe(*state, 102, 7, "4-7")->provenance;

        assert_non_null(provenance);
        assert_set(unpack(provenance->original), "0-7");
        assert_true(provenance->doubtful);
}

static void test_a_thread_that_pins_itself_later_stays_pinned(void **state) {
        assert_int_equal(observe(*state, 101, 6, "4-7")->owner, MASK_OURS);
        assert_int_equal(observe(*state, 101, 6, "2")->owner, MASK_PINNED);
        assert_int_equal(observe(*state, 102, 6, "2")->owner, MASK_PINNED);
        assert_int_equal(observe(*state, 102, 6, "4-7")->owner, MASK_PINNED);
}

static void test_an_offline_cpu_does_not_make_a_pin(void **state) {
        Scene *scene = *state;

        assert_int_equal(observe(scene, 101, 6, "4-7")->owner, MASK_OURS);
        tree_put(scene->kernel, "0-4,6-7\n", "sys/devices/system/cpu/online");
        put_thread(scene, PID, 5, "4,6-7");
        assert_int_equal(observe(scene, 101, 6, "4,6-7")->owner, MASK_OURS);
        assert_int_equal(observe(scene, 102, 7, "4,6-7")->owner, MASK_OURS);
}

static void test_a_reused_id_inherits_nothing(void **state) {
        const Thread *leader;

        assert_int_equal(observe(*state, 101, 6, "2")->owner, MASK_PINNED);
        assert_int_equal(observe(*state, 101, 900, "4-7")->owner, MASK_OURS);

        /* In the same unit, it could well be a descendant of its namesake. */
        tree_put(((Scene *) *state)->kernel, "0::/system.slice/b.service\n", "proc/%d/cgroup", PID);
        leader = observe(*state, PID, 901, "4-7");
        assert_int_equal(leader->owner, MASK_PINNED);
        assert_null(leader->provenance);
}

static void test_cpu_time_is_dated_when_it_is_read(void **state) {
        Scene *scene = *state;
        Workload *workload = the_process(scene)->workloads.items[0];

        kernel_tree_set_clock(scene->kernel, USEC_PER_HOUR);
        assert_int_equal(workload_measure(workload, scene->kernel, INTERVAL_DEFAULT, &(CpuLedger){}), 0);
        assert_int_equal(workload->measured_at, USEC_PER_HOUR);
}

#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
        const struct CMUnitTest tests[] = {
                scene_test(test_a_new_thread_is_told_by_its_mask),
                scene_test(test_a_new_thread_has_its_creators_original),
                scene_test(test_creators_that_disagree_leave_a_doubt),
                scene_test(test_a_thread_that_pins_itself_later_stays_pinned),
                scene_test(test_an_offline_cpu_does_not_make_a_pin),
                scene_test(test_a_reused_id_inherits_nothing),
                scene_test(test_cpu_time_is_dated_when_it_is_read),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
