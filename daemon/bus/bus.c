/* SPDX-License-Identifier: MIT */
#include "base/log.h"
#include "base/text.h"
#include "bus/parts.h"

#define RECONNECT_AFTER USEC_PER_SEC
#define RECONNECT_SLACK (500 * USEC_PER_MSEC)

static void disconnect(Bus *bus) {
        FOREACH(call, bus->unanswered)
                sd_bus_message_unref(*call);
        vector_done(&bus->unanswered);
        json_object_put(TAKE_PTR(bus->report));
        bus->connection = sd_bus_close_unref(bus->connection);
        bus->named = false;
}

static void try_again(Bus *bus) {
        if (sd_event_source_set_time_relative(bus->reconnect, RECONNECT_AFTER) >= 0)
                (void) sd_event_source_set_enabled(bus->reconnect, SD_EVENT_ONESHOT);
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *error) {
        Bus *bus = userdata;

        json_object_put(TAKE_PTR(bus->report));
        if (sd_bus_message_is_signal(message, "org.freedesktop.DBus.Local", "Disconnected"))
                try_again(bus);
        return 0;
}

static int on_name_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        const sd_bus_error *error = sd_bus_message_get_error(reply);
        Bus *bus = userdata;

        /* In the queue for the name, we get it as soon as its owner leaves. */
        bus->named = !error;
        if (error && sd_bus_error_has_name(error, SD_BUS_ERROR_ACCESS_DENIED) && ++bus->n_refusals <= 2) {
                /* Straight after an installation, the bus may not have read our policy yet. */
                if (bus->n_refusals == 1 &&
                    sd_bus_call_method_async(bus->connection, NULL, "org.freedesktop.DBus", "/org/freedesktop/DBus",
                                             "org.freedesktop.DBus", "ReloadConfig", NULL, NULL, NULL) >= 0 &&
                    sd_bus_request_name_async(bus->connection, NULL, BUS_NAME, SD_BUS_NAME_QUEUE, on_name_reply, bus) >=
                            0)
                        return 0;
                log_warning("Cannot take the name " BUS_NAME ", so numatunectl cannot reach this daemon: %s",
                            error->message);
        } else if (error)
                try_again(bus);
        bus->on_named(bus->userdata);
        return 0;
}

static int connect_to_bus(Bus *bus) {
        int r;

        disconnect(bus);
        /* Events and passes come before callers, however many there are. */
        if ((r = sd_bus_open_system(&bus->connection)) < 0 ||
            (r = sd_bus_attach_event(bus->connection, bus->event, SD_EVENT_PRIORITY_NORMAL + 1)) < 0 ||
            (r = sd_bus_add_filter(bus->connection, NULL, on_message, bus)) < 0 || (r = bus_add_manager(bus)) < 0 ||
            (r = bus_add_objects(bus)) < 0 ||
            (r = sd_bus_request_name_async(bus->connection, NULL, BUS_NAME, SD_BUS_NAME_QUEUE, on_name_reply, bus)) <
                    0) {
                disconnect(bus);
                try_again(bus);
                return r;
        }
        return 0;
}

static int on_reconnect(sd_event_source *source, uint64_t time, void *userdata) {
        (void) connect_to_bus(userdata);
        return 0;
}

int bus_start(Bus *bus) {
        int r = sd_event_add_time(bus->event, &bus->reconnect, CLOCK_MONOTONIC, UINT64_MAX, RECONNECT_SLACK,
                                  on_reconnect, bus);

        if (r < 0)
                return r;
        r = connect_to_bus(bus);
        if (r < 0) {
                log_errno(LOG_NOTICE, r, "Working without the system bus until it appears");
                bus->on_named(bus->userdata);
        }
        return 0;
}

void bus_done(Bus *bus) {
        disconnect(bus);
        strings_done(&bus->objects);
        bus->reconnect = sd_event_source_disable_unref(bus->reconnect);
}

int bus_report(Bus *bus, json_object **ret) {
        int r = bus->report ? 0 : bus->get_report(bus->userdata, true, ret);

        if (r < 0)
                return r;
        if (!bus->report)
                bus->report = json_object_get(*ret);
        *ret = bus->report;
        return 0;
}

void bus_answer_commands(Bus *bus) {
        FOREACH(call, bus->unanswered) {
                (void) sd_bus_reply_method_return(*call, NULL);
                sd_bus_message_unref(*call);
        }
        vector_done(&bus->unanswered);
}

void bus_announce_placement(Bus *bus, const Placement *placement) {
        if (bus->named)
                (void) sd_bus_emit_signal(bus->connection, BUS_PATH, BUS_MANAGER_INTERFACE, "Placed", "tssss",
                                          placement->time, placement->kind, ESCAPE(placement->subject),
                                          cause_name(placement->cause), ESCAPE(placement->message));
}
