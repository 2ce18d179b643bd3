/* SPDX-License-Identifier: MIT */
#include "source.h"
#include "base/bus-names.h"
#include "report/report.h"

#define WAIT_FOR_NAME (3 * USEC_PER_SEC)
#define ANSWER_TIMEOUT (2 * USEC_PER_MINUTE)

static bool name_has_owner(sd_bus *bus) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        int owned = false;

        return sd_bus_call_method(bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
                                  "NameHasOwner", NULL, &reply, "s", BUS_NAME) >= 0 &&
               sd_bus_message_read(reply, "b", &owned) >= 0 && owned;
}

static bool daemon_is_running(void) {
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        ProcessStat process;
        long pid;

        return !getenv("DBUS_SYSTEM_BUS_ADDRESS") && kernel_open(NULL, &kernel) >= 0 &&
               kernel_read_number(kernel, &pid, PID_PATH) == FACT_FOUND &&
               process_read(kernel, (pid_t) pid, &process) == FACT_FOUND && streq(process.name, "numad-tune");
}

bool source_find_daemon(Ctl *ctl) {
        usec_t deadline = now() + WAIT_FOR_NAME;

        if (ctl->root || (!ctl->bus && sd_bus_open_system(&ctl->bus) < 0))
                return false;
        (void) sd_bus_set_method_call_timeout(ctl->bus, ANSWER_TIMEOUT);
        while (!name_has_owner(ctl->bus)) {
                if (now() > deadline || !daemon_is_running())
                        return false;
                usleep(50 * USEC_PER_MSEC);
        }
        return true;
}

int source_need_daemon(Ctl *ctl) {
        if (ctl->root)
                return log_refusal(-ENOTCONN, "This verb needs the daemon, and with --root none is asked. Run "
                                              "'numad-tune --root DIR --oneshot' or '--revert' instead.");
        if (source_find_daemon(ctl))
                return 0;
        if (daemon_is_running())
                return log_refusal(-ENOTCONN, "numad-tune is running, but cannot be reached on the system bus. See "
                                              "'systemctl status dbus numad-tune'.");
        return log_refusal(-ENOTCONN, "numad-tune is not running. Start it with 'systemctl start numad-tune'.");
}

int source_log_error(int r, const sd_bus_error *error) {
        _cleanup_free_ char *message = strdup(error->message ?: strerror(-r));

        if (sd_bus_error_has_names(error, SD_BUS_ERROR_ACCESS_DENIED, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED))
                return log_refusal(r, "Access denied. Run this as root, or have polkit grant you org.numatune.manage.");
        if (!message)
                return log_oom();
        LINE_FOREACH(line, message)
                log_error("%s", line);
        return r;
}

static int ask_daemon(Ctl *ctl, bool brief) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        const char *text;
        int r = sd_bus_call_method(ctl->bus, BUS_NAME, BUS_PATH, BUS_MANAGER_INTERFACE,
                                   brief ? "Summarize" : "Describe", &error, &reply, NULL);

        if (r < 0)
                return source_log_error(r, &error);
        json_object_put(TAKE_PTR(ctl->report));
        r = sd_bus_message_read(reply, "s", &text);
        if (r >= 0)
                r = document_parse(text, &ctl->report);
        return r < 0 ? log_error_errno(r, "Cannot read the daemon's report") : 0;
}

int source_open_world(Ctl *ctl) {
        const char *root = ctl->root, *config = ctl->config;
        int r;

        if (ctl->world_open)
                return 0;
        if (source_find_daemon(ctl) && ask_daemon(ctl, true) >= 0) {
                root = field_string(ctl->report, "root");
                config = config ?: field_string(ctl->report, "config");
        }
        r = world_open(&ctl->world, root, config);
        if (r < 0)
                return r;
        ctl->world_open = true;
        r = world_load_state(&ctl->world, false);
        return r < 0 ? log_error_errno(r, "Cannot read the state") : 0;
}

int source_build(Ctl *ctl, bool brief) {
        int r = source_open_world(ctl);

        if (r < 0)
                return r;
        json_object_put(TAKE_PTR(ctl->report));
        ctl->world.stale |= STALE_DEVICES | STALE_PROCESSES;
        r = load_sample(&ctl->world.host.load, ctl->world.host.kernel, now())
                    ?: report_build_alone(&ctl->world, brief, &ctl->report);
        return r < 0 ? log_error_errno(r, "Cannot read the host") : 0;
}

int source_fetch(Ctl *ctl, bool brief) {
        if (!ctl->config && source_find_daemon(ctl))
                return ask_daemon(ctl, brief);
        if (!ctl->config && !ctl->root && !ctl->world_open && daemon_is_running())
                log_notice("numad-tune is running, but cannot be reached on the system bus; this is the host as seen "
                           "without it.");
        return source_build(ctl, brief);
}
