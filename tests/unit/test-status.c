/* SPDX-License-Identifier: MIT */
#include "status/build.h"
#include "status/cache.h"
#include "status/json.h"
#include "test.h"

/* The World is gone by the time that the Status is looked at. */
static json_object *sample_document(StatusDetail detail) {
        _cleanup_(status_unrefp) const Status *status = NULL;
        json_object *document;
        Device *nic;
        World world;
        Plan plan;

        fixture_world(&world, 2, 1, 2, 2);
        nic = fixture_device(&world, "a", 1);
        fixture_irq(&world, nic, IRQ_QUEUE, 0, DIRECTION_TX, fixture_set("0"));
        fixture_irq(&world, nic, IRQ_OTHER, -1, DIRECTION_BOTH, fixture_set("0-7"));
        fixture_irq(&world, fixture_device(&world, "b\033", -1), IRQ_OTHER, -1, DIRECTION_BOTH, fixture_set("1"));
        fixture_finish(&world, "[daemon]\nbanned-cpus = 4\n");
        assert_int_equal(plan_make(&world, false, &plan), 0);
        assert_int_equal(status_build(&world, &plan, &(DaemonStatus){ MODE_PAUSED }, STATUS_FULL, &status), 0);
        plan_done(&plan);
        world_done(&world);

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
                cmocka_unit_test(test_malformed_values_are_refused),
                cmocka_unit_test(test_the_cache),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
