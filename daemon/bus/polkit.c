/* SPDX-License-Identifier: MIT */
/* Who may give commands. Root and the daemon's own user may, and polkit is asked about anybody else. */

#include "bus/parts.h"

#define ACTION "org.numatune.manage"
#define AUTHORIZING_MAX 32
/* Somebody may have to find and type a password. */
#define AUTHORIZING_TIMEOUT (5 * USEC_PER_MINUTE)
#define DENIED "Changes need root, or the polkit action " ACTION "."

typedef struct Authorization {
        Bus *bus;
        sd_bus_message *call;
        pid_t caller;
        Authorized proceed;
} Authorization;

static void authorization_free(void *userdata) {
        Authorization *pending = userdata;

        pending->bus->n_authorizing--;
        sd_bus_message_unref(pending->call);
        free(pending);
}

static int on_verdict(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        int r, authorized = false, challenge = false;
        Authorization *pending = userdata;

        /* Without polkit the reply is an error, and that is a no. */
        if (!sd_bus_message_is_method_error(reply, NULL) && sd_bus_message_enter_container(reply, 'r', "bba{ss}") >= 0)
                (void) sd_bus_message_read(reply, "bb", &authorized, &challenge);

        r = authorized ? pending->proceed(pending->bus, pending->call, pending->caller, &error)
                       : sd_bus_error_set(&error,
                                          challenge ? SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED
                                                    : SD_BUS_ERROR_ACCESS_DENIED,
                                          DENIED);
        if (r < 0)
                (void) sd_bus_reply_method_errno(pending->call, r, &error);
        return 0;
}

static int new_question(Bus *bus, sd_bus_message *call, sd_bus_message **ret) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *question = NULL;
        int r = sd_bus_message_new_method_call(bus->connection, &question, "org.freedesktop.PolicyKit1",
                                               "/org/freedesktop/PolicyKit1/Authority",
                                               "org.freedesktop.PolicyKit1.Authority", "CheckAuthorization");

        if (r < 0)
                return r;
        r = sd_bus_message_append(question, "(sa{sv})sa{ss}us", "system-bus-name", 1, "name", "s",
                                  sd_bus_message_get_sender(call), ACTION, 0,
                                  sd_bus_message_get_allow_interactive_authorization(call) > 0, "");
        if (r < 0)
                return r;
        *ret = TAKE_PTR(question);
        return 0;
}

static int ask_polkit(Bus *bus, sd_bus_message *call, pid_t caller, Authorized proceed) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *question = NULL;
        _cleanup_(sd_bus_slot_unrefp) sd_bus_slot *slot = NULL;
        _cleanup_free_ Authorization *pending = malloc(sizeof(Authorization));
        int r;

        if (!pending)
                return -ENOMEM;
        r = new_question(bus, call, &question);
        if (r < 0)
                return r;
        r = sd_bus_call_async(bus->connection, &slot, question, on_verdict, pending, AUTHORIZING_TIMEOUT);
        if (r < 0)
                return r;

        *pending = (Authorization){ bus, sd_bus_message_ref(call), caller, proceed };
        bus->n_authorizing++;
        pending = NULL;
        sd_bus_slot_set_destroy_callback(slot, authorization_free);
        sd_bus_slot_set_floating(slot, true);
        return 1;
}

int bus_authorize(Bus *bus, sd_bus_message *call, Authorized proceed, sd_bus_error *error) {
        _cleanup_(sd_bus_creds_unrefp) sd_bus_creds *creds = NULL;
        pid_t caller;
        uid_t uid;
        int r;

        /* The broker answers both in one reply, from what it noted when the caller connected. */
        r = sd_bus_query_sender_creds(call, SD_BUS_CREDS_EUID | SD_BUS_CREDS_PID, &creds);
        if (r < 0)
                return r;
        if (sd_bus_creds_get_pid(creds, &caller) < 0)
                caller = 0;

        if (sd_bus_creds_get_euid(creds, &uid) >= 0 && (uid == 0 || uid == getuid()))
                return proceed(bus, call, caller, error);
        if (bus->n_authorizing >= AUTHORIZING_MAX)
                return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED,
                                        "Too many callers are waiting for polkit.");
        return ask_polkit(bus, call, caller, proceed);
}
