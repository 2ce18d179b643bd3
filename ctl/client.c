/* SPDX-License-Identifier: MIT */
#include "client.h"
#include "base/bus-names.h"
#include "kernel/process.h"
#include "status/reply.h"
#include "undo/undo.h"

#define WAIT_FOR_NAME (3 * USEC_PER_SEC)
#define ANSWER_TIMEOUT (2 * USEC_PER_MINUTE)

static bool name_has_owner(sd_bus *bus) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        int owned = false;

        return sd_bus_call_method(bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
                                  "NameHasOwner", NULL, &reply, "s", BUS_NAME) >= 0 &&
               sd_bus_message_read(reply, "b", &owned) >= 0 && owned;
}

bool client_daemon_is_running(void) {
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        ProcessStat process;
        long pid;

        return !getenv("DBUS_SYSTEM_BUS_ADDRESS") && kernel_open(NULL, &kernel) >= 0 &&
               kernel_read_number(kernel, &pid, PID_PATH) == FACT_FOUND &&
               process_read(kernel, (pid_t) pid, &process) == FACT_FOUND && streq(process.name, "numad-tune");
}

bool client_find_daemon(Ctl *ctl) {
        usec_t deadline = now() + WAIT_FOR_NAME;

        if (ctl->root || (!ctl->bus && sd_bus_open_system(&ctl->bus) < 0))
                return false;
        (void) sd_bus_set_method_call_timeout(ctl->bus, ANSWER_TIMEOUT);
        while (!name_has_owner(ctl->bus)) {
                if (now() > deadline || !client_daemon_is_running())
                        return false;
                usleep(50 * USEC_PER_MSEC);
        }
        return true;
}

int client_need_daemon(Ctl *ctl) {
        if (ctl->root)
                return log_refusal(-ENOTCONN, "This verb needs the daemon, and with --root none is asked. Run "
                                              "'numad-tune --root DIR --oneshot' or '--revert' instead.");
        if (client_find_daemon(ctl))
                return 0;
        if (client_daemon_is_running())
                return log_refusal(-ENOTCONN, "numad-tune is running, but cannot be reached on the system bus. See "
                                              "'systemctl status dbus numad-tune'.");
        return log_refusal(-ENOTCONN, "numad-tune is not running. Start it with 'systemctl start numad-tune'.");
}

int client_log_error(int r, const sd_bus_error *error) {
        _cleanup_free_ char *message = strdup(error->message ?: strerror(-r));

        if (sd_bus_error_has_names(error, SD_BUS_ERROR_ACCESS_DENIED, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED))
                return log_refusal(r, "Access denied. Run this as root, or have polkit grant you org.numatune.manage.");
        if (!message)
                return log_oom();
        LINE_FOREACH(line, message)
                log_error("%s", line);
        return r;
}

int client_append_arguments(sd_bus_message *call, const char *subject, char **options) {
        if (subject) {
                int r = sd_bus_message_append(call, "s", subject);

                if (r < 0)
                        return r;
        }
        return options ? sd_bus_message_append_strv(call, options) : 0;
}

int client_call(Ctl *ctl, const char *method, const char *subject, char **options, sd_bus_error *error) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;
        int r = sd_bus_message_new_method_call(ctl->bus, &call, BUS_NAME, BUS_PATH, BUS_MANAGER_INTERFACE, method);

        if (r < 0)
                return r;
        r = client_append_arguments(call, subject, options);
        if (r == -EINVAL)
                return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, NOT_UTF8_MESSAGE);
        if (r < 0)
                return r;
        return sd_bus_call(ctl->bus, call, 0, error, NULL);
}

int client_get_status(Ctl *ctl, StatusDetail detail, const Status **ret, json_object **ret_document) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        int r = sd_bus_call_method(ctl->bus, BUS_NAME, BUS_PATH, BUS_MANAGER_INTERFACE,
                                   detail == STATUS_FULL ? "Describe" : "Summarize", &error, &reply, NULL);

        if (r < 0)
                return client_log_error(r, &error);
        return status_read_reply(reply, detail, ret, ret_document);
}
