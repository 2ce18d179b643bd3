/* SPDX-License-Identifier: MIT */
#include "status/build.h"
#include "status/cache.h"
#include "status/json.h"
#include "test.h"
#include "tree.h"

static const Status *build_status(const Fixture *fixture, const Plan *plan, Mode mode, StatusDetail detail) {
        const Status *status;

        assert_int_equal(
                status_build(&fixture->inputs, &fixture->memory, plan, &(DaemonStatus){ mode }, detail, &status), 0);
        return status;
}

/* The inputs are gone by the time that the Status is looked at. */
static json_object *sample_document(StatusDetail detail) {
        _cleanup_(status_unrefp) const Status *status = NULL;
        json_object *document;
        Fixture fixture;
        Device *nic;
        Plan plan;

        fixture_init(&fixture, 2, 1, 2, 2);
        nic = fixture_device(&fixture, "a", 1);
        fixture_irq(&fixture, nic, IRQ_QUEUE, 0, DIRECTION_TX, fixture_set("0"));
        fixture_irq(&fixture, nic, IRQ_OTHER, -1, DIRECTION_BOTH, fixture_set("0-7"));
        fixture_irq(&fixture, fixture_device(&fixture, "b\033", -1), IRQ_OTHER, -1, DIRECTION_BOTH, fixture_set("1"));
        fixture_finish(&fixture, "[daemon]\nbanned-cpus = 4\n");
        fixture_plan(&fixture, false, &plan);
        status = build_status(&fixture, &plan, MODE_PAUSED, STATUS_FULL);
        plan_done(&plan);
        fixture_done(&fixture);

        assert_int_equal(status_to_json(status, detail, &document), 0);
        return document;
}

static const Status *read_back(json_object *document, StatusDetail detail) {
        const Status *status;
        Reason why;

        assert_int_equal(status_from_json(document, detail, &status, &why), 0);
        return status;
}

static void assert_refused(json_object *document, StatusDetail detail, const char *message) {
        const Status *status = NULL;
        Reason why;

        assert_int_equal(status_from_json(document, detail, &status, &why), -EBADMSG);
        assert_null(status);
        assert_string_equal(why.text, message);
}

static void test_json_reads_back_whole(void **state) {
        _cleanup_(json_object_putp) json_object *document = sample_document(STATUS_FULL), *again = NULL;
        _cleanup_(status_unrefp) const Status *status = read_back(document, STATUS_FULL);
        const StatusDevice *nic = status_find_device(status, "a");

        assert_int_equal(status->mode, MODE_PAUSED);
        assert_int_equal(nic->state, STATE_REMOTE);
        assert_set(unpack(nic->choice.cpus), "5-7");
        assert_set(unpack(nic->choice.ruled_out.items[0].cpus), "4");
        assert_int_equal(status->irqs.items[0].direction, DIRECTION_TX);
        assert_int_equal(status_find_device(status, "b\\x1b")->node, -1);
        assert_null(status_find_device(status, "b"));

        assert_int_equal(status_to_json(status, STATUS_FULL, &again), 0);
        assert_string_equal(document_text(again, false), document_text(document, false));
}

static void test_later_fields_and_words_do_no_harm(void **state) {
        _cleanup_(json_object_putp) json_object *document = sample_document(STATUS_FULL);
        json_object *device = field_item(document, "devices", 0);

        json_object_object_add(document, "later", json_object_new_array());
        json_object_object_add(document, "mode", json_object_new_string("later"));
        json_object_object_add(device, "later", json_object_new_int(1));
        json_object_object_add(device, "state", json_object_new_string("later"));
        json_object_object_add(device, "kind", json_object_new_string("later"));
        json_object_object_add(field(field(document, "counters"), "irq_moves"), "later", json_object_new_int(7));

        _cleanup_(status_unrefp) const Status *status = read_back(document, STATUS_FULL);
        assert_int_equal(status->mode, MODE_UNKNOWN);
        assert_int_equal(status->devices.items[0].state, STATE_UNKNOWN);
        assert_int_equal(status->devices.items[0].kind, DEVICE_OTHER);
        assert_int_equal(status->devices.items[0].irqs, 2);
        assert_string_equal(list_last(&status->counters.irq_moves)->name, "later");
        assert_int_equal(list_last(&status->counters.irq_moves)->count, 7);
}

static void test_a_missing_key_is_never_zero(void **state) {
        _cleanup_(json_object_putp) json_object *document = sample_document(STATUS_BRIEF);
        json_object *device = field_item(document, "devices", 0);

        assert_refused(document, STATUS_FULL, "'irqs' is missing");

        json_object_object_del(device, "node");
        _cleanup_(status_unrefp) const Status *status = read_back(document, STATUS_BRIEF);
        assert_int_equal(status->devices.items[0].node, -1);

        json_object_object_del(device, "remote");
        assert_refused(document, STATUS_BRIEF, "'remote' is missing, in 'devices'");
}

static void test_an_earlier_daemons_report_is_read(void **state) {
        _cleanup_(json_object_putp) json_object *document = sample_document(STATUS_BRIEF);

        json_object_object_del(document, "accept");
        json_object_object_del(document, "accepted");
        json_object_object_del(document, "service_totals");
        json_object_object_del(field_item(document, "devices", 0), "disks");
        json_object_object_del(field_item(document, "findings", 0), "rule");

        _cleanup_(status_unrefp) const Status *status = read_back(document, STATUS_BRIEF);
        assert_string_equal(status->findings.items[0].code, "remote-irq");
        assert_string_equal(DEVICE_TITLE(&status->devices.items[0]), status->devices.items[0].name);
        assert_int_equal(status->accepted.n + status->service_totals.n, 0);
}

static void test_malformed_values_are_refused(void **state) {
        static const struct {
                const char *key, *json;
        } cases[] = {
                { "rules", "-1" },       { "rules", "4294967296" }, { "rules", "\"1\"" }, { "irq_cpus", "\"4-\"" },
                { "devices", "[null]" }, { "drop_ins", "[1]" },     { "summary", "[]" },  { "mode", "0" },
        };

        FOREACH_ARRAY(entry, cases) {
                _cleanup_(json_object_putp) json_object *document = sample_document(STATUS_BRIEF);
                char message[64];

                json_object_object_add(document, entry->key, json_tokener_parse(entry->json));
                assert_refused(document, STATUS_BRIEF, FORMAT(message, "'%s' is malformed", entry->key));
        }
}

/* One queue of a NIC on node 1, which is in place on CPU 4. Files come from the test's tree. */
static const Irq *init_with_queue(Fixture *fixture, Kernel *tree, const char *rules) {
        Inputs *inputs = &fixture->inputs;

        fixture_init(fixture, 2, 1, 2, 2);
        kernel_unref(inputs->host.kernel);
        inputs->host.kernel = inputs->workloads.kernel = kernel_ref(tree);
        fixture_irq(fixture, fixture_device(fixture, "a", 1), IRQ_QUEUE, 0, DIRECTION_BOTH, fixture_set("4"));
        fixture_finish(fixture, rules);
        return &inputs->host.inventory.irqs.items[0];
}

static void test_a_change_shows_before_the_daemon_has_seen_it(void **state) {
        _cleanup_(status_unrefp) const Status *full = NULL, *brief = NULL, *outline = NULL;
        _cleanup_(fixture_done) Fixture fixture = {};
        _cleanup_(plan_done) Plan plan = {};
        const Irq *irq = init_with_queue(&fixture, *state, "");

        fixture_plan(&fixture, false, &plan);
        tree_put(*state, "1\n", IRQ_AFFINITY_PATH, irq->number);
        full = build_status(&fixture, &plan, MODE_ACTING, STATUS_FULL);
        brief = build_status(&fixture, &plan, MODE_ACTING, STATUS_BRIEF);
        outline = build_status(&fixture, &plan, MODE_ACTING, STATUS_OUTLINE);

        assert_int_equal(full->irqs.items[0].state, STATE_REMOTE);
        assert_set(unpack(full->irqs.items[0].current), "1");
        assert_set(unpack(full->irqs.items[0].cpus), "4");
        assert_int_equal(brief->summary.remote, 1);
        assert_int_equal(outline->summary.placed, 1);
        assert_set(unpack(irq->affinity), "4");
}

static void test_reading_leaves_the_baseline_of_misses(void **state) {
        static const char *const path = "sys/devices/system/node/node0/numastat";
        _cleanup_(fixture_done) Fixture fixture = {};
        _cleanup_(plan_done) Plan plan = {};

        init_with_queue(&fixture, *state, "");
        fixture_plan(&fixture, false, &plan);
        tree_put(*state, "numa_miss 100\n", "%s", path);
        assert_int_equal(host_read_memory(&fixture.inputs.host, 10 * USEC_PER_SEC), 0);
        tree_put(*state, "numa_miss 400\n", "%s", path);

        for (int seconds = 10; seconds <= 30; seconds += 10) {
                kernel_tree_set_clock(*state, (10 + seconds) * USEC_PER_SEC);

                _cleanup_(status_unrefp) const Status *status =
                        build_status(&fixture, &plan, MODE_ACTING, STATUS_BRIEF);
                assert_int_equal(status->nodes.items[0].numa_miss, 400);
                assert_int_equal(status->nodes.items[0].numa_miss_rate, 300 / seconds);
        }
}

static void test_a_pending_lookup_is_no_fault(void **state) {
        _cleanup_(status_unrefp) const Status *status = NULL;
        _cleanup_(fixture_done) Fixture fixture = {};
        _cleanup_(plan_done) Plan plan = {};

        init_with_queue(&fixture, *state, "[device ip:default]\nignore = yes\n");
        fixture_plan(&fixture, false, &plan);
        status = build_status(&fixture, &plan, MODE_ACTING, STATUS_FULL);

        assert_int_equal(status->findings.n, 0);
        assert_int_equal(status->devices.items[0].state, STATE_LEFT_ALONE);
        assert_string_equal(status->devices.items[0].code, "lookup-pending");
        assert_string_equal(status->irqs.items[0].code, "lookup-pending");
}

typedef struct Source {
        usec_t time;
        int error;
        unsigned n_builds;
} Source;

static usec_t read_clock(void *source) {
        return ((Source *) source)->time;
}

/* It takes 10 microseconds, and numbers its results. */
static int build(void *userdata, StatusDetail detail, const Status **ret) {
        Source *source = userdata;
        Status *status;

        if (source->error < 0)
                return source->error;
        status = status_new(detail);
        status->rules = ++source->n_builds;
        source->time += 10;
        *ret = status;
        return 0;
}

static int number_of_next(StatusCache *cache, StatusDetail detail) {
        _cleanup_(status_unrefp) const Status *status = NULL;
        int r = status_cache_get(cache, detail, &status);

        return r < 0 ? r : (int) status->rules;
}

static void test_the_cache(void **state) {
        _cleanup_(status_unrefp) const Status *kept = NULL;
        Source source = { .time = 100 };
        StatusCache cache = { build, read_clock, &source };

        assert_int_equal(status_cache_get(&cache, STATUS_BRIEF, &kept), 0);
        assert_int_equal(status_cache_expiry(&cache), 150);
        source.time = 149;
        assert_int_equal(number_of_next(&cache, STATUS_BRIEF), 1);
        source.time = 150;
        assert_int_equal(number_of_next(&cache, STATUS_BRIEF), 2);
        assert_int_equal(number_of_next(&cache, STATUS_FULL), 3);
        assert_int_equal(number_of_next(&cache, STATUS_BRIEF), 3);

        status_cache_invalidate(&cache);
        assert_int_equal(status_cache_expiry(&cache), 0);
        source.error = -EAGAIN;
        assert_int_equal(number_of_next(&cache, STATUS_BRIEF), -EAGAIN);
        source.error = 0;
        assert_int_equal(number_of_next(&cache, STATUS_BRIEF), 4);

        status_cache_invalidate(&cache);
        assert_int_equal(kept->rules, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_json_reads_back_whole),
                cmocka_unit_test(test_later_fields_and_words_do_no_harm),
                cmocka_unit_test(test_a_missing_key_is_never_zero),
                cmocka_unit_test(test_an_earlier_daemons_report_is_read),
                cmocka_unit_test(test_malformed_values_are_refused),
                tree_test(test_a_change_shows_before_the_daemon_has_seen_it),
                tree_test(test_reading_leaves_the_baseline_of_misses),
                tree_test(test_a_pending_lookup_is_no_fault),
                cmocka_unit_test(test_the_cache),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
