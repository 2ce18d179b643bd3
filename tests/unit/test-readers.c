/* SPDX-License-Identifier: MIT */
#include <sys/socket.h>

#include "bus/readers.h"
#include "test.h"

#define START USEC_PER_HOUR

/* The share of the time that is spent on answers, if the next call is always there. */
static double busy_share(usec_t cost, usec_t duration, bool crowded) {
        usec_t time = START, busy = 0;
        Pacer pacer = {};

        while (time < START + duration) {
                time += cost;
                busy += cost;
                if (crowded)
                        pacer_note_crowd(&pacer, time);
                pacer_charge(&pacer, time, cost);
                time = MAX(time, pacer_next(&pacer));
        }
        return (double) busy / (double) (time - START);
}

static void test_a_crowd_gets_its_share(void **state) {
        for (usec_t cost = 100; cost <= USEC_PER_SEC; cost *= 10)
                assert_in_range(busy_share(cost, 2 * USEC_PER_SEC, true) * 100, 10, 16);
}

static void test_a_lone_reader_waits_only_if_it_never_stops(void **state) {
        assert_true(busy_share(10 * USEC_PER_MSEC, 3 * USEC_PER_SEC, false) == 1);
        assert_in_range(busy_share(10 * USEC_PER_MSEC, USEC_PER_HOUR, false) * 100, 10, 16);
}

/* Both ends of a connection, on one loop. */
typedef struct Wire {
        sd_event *event;
        sd_bus *server, *client;
        Readers readers;
        int error; /* that asking for the Status gives */
        unsigned n_asked, n_replies, n_refused;
        char answered[256]; /* the members, in order */
} Wire;

static int get_status(void *userdata, StatusDetail detail, const Status **ret) {
        Wire *wire = userdata;

        wire->n_asked++;
        if (wire->error < 0)
                return wire->error;
        *ret = status_new(detail);
        return 0;
}

static int on_call(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        Wire *wire = userdata;

        if (readers_admit(&wire->readers, call) == 0) {
                assert_non_null(wire->readers.status);
                APPEND(wire->answered, "%s ", sd_bus_message_get_member(call));
                assert_true(sd_bus_reply_method_return(call, NULL) >= 0);
        }
        return 1;
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
        Wire *wire = userdata;

        wire->n_replies++;
        wire->n_refused += sd_bus_message_is_method_error(reply, NULL);
        return 0;
}

static sd_bus *open_end(sd_event *event, int fd, bool server) {
        sd_bus *bus;

        assert_true(sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, fd, fd) >= 0);
        assert_true(!server || sd_bus_set_server(bus, true, (sd_id128_t){ .bytes = { 1 } }) >= 0);
        assert_true(sd_bus_start(bus) >= 0 && sd_bus_attach_event(bus, event, 0) >= 0);
        return bus;
}

static void wire_open(Wire *wire) {
        int ends[2];

        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        assert_true(sd_event_new(&wire->event) >= 0);
        wire->server = open_end(wire->event, ends[0], true);
        wire->client = open_end(wire->event, ends[1], false);
        assert_true(sd_bus_add_filter(wire->server, NULL, on_call, wire) >= 0);
        assert_true(readers_open(&wire->readers, wire->event, get_status, wire) >= 0);
}

static void wire_done(Wire *wire) {
        readers_done(&wire->readers);
        sd_bus_close_unref(wire->server);
        sd_bus_close_unref(wire->client);
        sd_event_unref(wire->event);
}

static void send_call(Wire *wire, const char *sender, const char *member) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;

        assert_true(sd_bus_message_new_method_call(wire->client, &call, NULL, "/", "a.b", member) >= 0);
        assert_true(sd_bus_message_set_sender(call, sender) >= 0);
        assert_true(sd_bus_call_async(wire->client, NULL, call, on_reply, wire, 0) >= 0);
}

#define run_until(wire, condition) \
        while (!(condition))       \
        assert_true(sd_event_run((wire).event, 30 * USEC_PER_SEC) > 0)

static void test_calls_wait_for_the_status_and_take_turns(void **state) {
        _cleanup_(wire_done) Wire wire = { .error = -EAGAIN };

        wire_open(&wire);
        send_call(&wire, ":1.1", "A1");
        send_call(&wire, ":1.1", "A2");
        send_call(&wire, ":1.1", "A3");
        send_call(&wire, ":1.2", "B1");
        run_until(wire, wire.readers.waiting.n == 4 && wire.n_asked >= 3);
        assert_int_equal(wire.n_replies, 0);

        wire.error = 0;
        run_until(wire, wire.n_replies == 4);
        assert_string_equal(wire.answered, "A1 B1 A2 A3 ");
        assert_int_equal(wire.n_refused, 0);
}

static void test_a_flood_costs_only_its_sender(void **state) {
        _cleanup_(wire_done) Wire wire = { .error = -EAGAIN };

        wire_open(&wire);
        for (int i = 0; i < 130; i++)
                send_call(&wire, ":1.1", "A");
        send_call(&wire, ":1.2", "B");
        run_until(wire, wire.readers.waiting.n + wire.n_refused == 131);
        assert_int_equal(wire.n_refused, 2);

        wire.error = 0;
        run_until(wire, wire.n_replies >= 4);
        assert_non_null(startswith(wire.answered, "A B "));
}

static void test_a_failure_reaches_the_caller(void **state) {
        _cleanup_(wire_done) Wire wire = { .error = -ENOMEM };

        wire_open(&wire);
        send_call(&wire, ":1.1", "A");
        run_until(wire, wire.n_replies == 1);
        assert_int_equal(wire.n_refused, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_crowd_gets_its_share),
                cmocka_unit_test(test_a_lone_reader_waits_only_if_it_never_stops),
                cmocka_unit_test(test_calls_wait_for_the_status_and_take_turns),
                cmocka_unit_test(test_a_flood_costs_only_its_sender),
                cmocka_unit_test(test_a_failure_reaches_the_caller),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
