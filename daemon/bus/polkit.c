/* SPDX-License-Identifier: MIT */
#include "bus/parts.h"

#define ACTION "org.numatune.manage"
#define AUTHORIZING_MAX 32
/* Somebody may have to find and type a password. */
#define AUTHORIZING_TIMEOUT (5 * USEC_PER_MINUTE)
#define DENIED "Changes need root, or the polkit action " ACTION "."

typedef struct Query {
        Bus *bus;
        sd_bus_message *call;
        Authorized proceed;
} Query;

static void query_free(void *userdata) {
        Query *query = userdata;

        query->bus->n_authorizing--;
        sd_bus_message_unref(query->call);
        free(query);
}

static int on_verdict(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        int r, authorized = false, challenge = false;
        Query *query = userdata;

        /* Without polkit the reply is an error, and that is a no. */
        if (!sd_bus_message_is_method_error(reply, NULL) && sd_bus_message_enter_container(reply, 'r', "bba{ss}") >= 0)
                (void) sd_bus_message_read(reply, "bb", &authorized, &challenge);

        r = authorized ? query->proceed(query->bus, query->call, &error)
                       : sd_bus_error_set(&error,
                                          challenge ? SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED
                                                    : SD_BUS_ERROR_ACCESS_DENIED,
                                          DENIED);
        if (r < 0)
                (void) sd_bus_reply_method_errno(query->call, r, &error);
        return 0;
}

int bus_authorize(Bus *bus, sd_bus_message *call, Authorized proceed, sd_bus_error *error) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *question = NULL;
        _cleanup_(sd_bus_slot_unrefp) sd_bus_slot *slot = NULL;
        _cleanup_free_ Query *query = NULL;
        int r = sd_bus_query_sender_privilege(call, -1);

        if (r != 0)
                return r < 0 ? r : proceed(bus, call, error);
        if (bus->n_authorizing >= AUTHORIZING_MAX)
                return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED,
                                        "Too many callers are waiting for polkit.");

        query = malloc(sizeof(Query));
        if (!query)
                return -ENOMEM;
        if ((r = sd_bus_message_new_method_call(bus->connection, &question, "org.freedesktop.PolicyKit1",
                                                "/org/freedesktop/PolicyKit1/Authority",
                                                "org.freedesktop.PolicyKit1.Authority", "CheckAuthorization")) < 0 ||
            (r = sd_bus_message_append(question, "(sa{sv})sa{ss}us", "system-bus-name", 1, "name", "s",
                                       sd_bus_message_get_sender(call), ACTION, 0,
                                       sd_bus_message_get_allow_interactive_authorization(call) > 0, "")) < 0 ||
            (r = sd_bus_call_async(bus->connection, &slot, question, on_verdict, query, AUTHORIZING_TIMEOUT)) < 0)
                return r;

        *query = (Query){ bus, sd_bus_message_ref(call), proceed };
        bus->n_authorizing++;
        query = NULL;
        sd_bus_slot_set_destroy_callback(slot, query_free);
        sd_bus_slot_set_floating(slot, true);
        return 1;
}
