/* SPDX-License-Identifier: MIT */
#include "apply/systemd.h"
#include "apply/history.h"
#include "base/log.h"
#include "undo/undo.h"
#include "workloads/unit-files.h"

#define RELOAD_TIMEOUT (2 * USEC_PER_MINUTE)
#define RELOAD_OWED_PATH STATE_DIRECTORY "/reload-owed"
/* While this exists, a drop-in keeps irqbalance.service from starting. */
#define ACTING_PATH STATE_DIRECTORY "/acting"
/* Installed with our own irqbalance.service, which is a client and must keep running. */
#define CLIENT_DROP_IN "60-numatune-client.conf"
#define IRQBALANCE_PATH SYSTEMD_PATH "/unit/irqbalance_2eservice"

void systemd_done(Systemd *systemd) {
        systemd->bus = sd_bus_close_unref(systemd->bus);
        systemd->n_calls = 0;
        systemd->reload_wanted |= systemd->reloading;
        systemd->reloading = false;
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *error) {
        Systemd *systemd = userdata;

        return systemd->on_signal && sd_bus_message_is_signal(message, NULL, NULL)
                       ? systemd->on_signal(message, systemd->signal_data, error)
                       : 0;
}

static int connect_to_systemd(Systemd *systemd) {
        int r;

        if (systemd->bus && sd_bus_is_open(systemd->bus) > 0)
                return 0;
        systemd_done(systemd);
        if (!pid1_is_systemd(systemd->kernel))
                return -ENOENT;

        /* On this socket, PID 1 sends its signals without being asked. */
        if ((r = sd_bus_new(&systemd->bus)) < 0 ||
            (r = sd_bus_set_address(systemd->bus, SYSTEMD_PRIVATE_ADDRESS)) < 0 ||
            (r = sd_bus_add_filter(systemd->bus, NULL, on_message, systemd)) < 0 ||
            (r = sd_bus_start(systemd->bus)) < 0 ||
            (sd_event_get_state(systemd->event) != SD_EVENT_FINISHED &&
             (r = sd_bus_attach_event(systemd->bus, systemd->event, SD_EVENT_PRIORITY_NORMAL)) < 0)) {
                systemd_done(systemd);
                return r;
        }
        return 1;
}

void systemd_owe_reload(const Kernel *kernel) {
        if (kernel_is_live(kernel) && !kernel_exists(kernel, RELOAD_OWED_PATH))
                (void) kernel_replace_file(kernel, RELOAD_OWED_PATH, "");
}

void systemd_make_up_reload(Systemd *systemd) {
        if (kernel_exists(systemd->kernel, RELOAD_OWED_PATH))
                systemd_reload(systemd);
}

static void note_reloaded(Systemd *systemd) {
        systemd->reload_wanted = false;
        (void) kernel_remove(systemd->kernel, RELOAD_OWED_PATH, 0);
}

static int on_reloaded(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        const sd_bus_error *error = sd_bus_message_get_error(reply);
        Systemd *systemd = userdata;

        systemd->n_calls--;
        systemd->reloading = false;
        if (error && !systemd->reload_failed)
                log_warning("systemd did not reload, so a changed drop-in is not in force yet: %s", error->message);
        systemd->reload_failed = error;

        if (error)
                systemd->reload_wanted = true;
        else if (systemd->reload_wanted)
                systemd_reload(systemd);
        else
                note_reloaded(systemd);
        systemd->on_answer(systemd->userdata);
        return 0;
}

static int new_reload_call(Systemd *systemd, sd_bus_message **ret) {
        int r = connect_to_systemd(systemd);

        return r < 0 ? r
                     : sd_bus_message_new_method_call(systemd->bus, ret, NULL, SYSTEMD_PATH, SYSTEMD_MANAGER, "Reload");
}

void systemd_reload(Systemd *systemd) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;

        systemd->reload_wanted = pid1_is_systemd(systemd->kernel);
        if (systemd->reloading || new_reload_call(systemd, &call) < 0 ||
            sd_bus_call_async(systemd->bus, NULL, call, on_reloaded, systemd, RELOAD_TIMEOUT) < 0)
                return;
        systemd->n_calls++;
        systemd->reloading = true;
        systemd->reload_wanted = false;
}

int systemd_reload_and_wait(Systemd *systemd) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;
        int r = new_reload_call(systemd, &call);

        if (r < 0)
                return r == -ENOENT ? 0 : r;
        r = sd_bus_call(systemd->bus, call, RELOAD_TIMEOUT, NULL, NULL);
        if (r < 0)
                return r;
        note_reloaded(systemd);
        return 0;
}

static void note_irqbalance(const char *message) {
        history_note(&(Placement){ .units = IRQBALANCE_UNIT, .cause = CAUSE_IRQBALANCE, .level = LOG_NOTICE }, "%s",
                     message);
}

/* An error reads as "". */
static const char *read_word(sd_bus_message *reply) {
        const char *word;

        return !sd_bus_message_get_error(reply) && sd_bus_message_read(reply, "v", "s", &word) > 0 ? word : "";
}

static int on_active_state(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        const char *state = read_word(reply);

        ((Systemd *) userdata)->irqbalance_ran = startswith(state, "activ") || streq(state, "reloading");
        return 0;
}

static int on_file_state(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        ((Systemd *) userdata)->irqbalance_enabled = startswith(read_word(reply), "enabled");
        return 0;
}

static void ask_about_irqbalance(Systemd *systemd, const char *property, sd_bus_message_handler_t on_answer) {
        (void) sd_bus_call_method_async(systemd->bus, NULL, NULL, IRQBALANCE_PATH, "org.freedesktop.DBus.Properties",
                                        "Get", on_answer, systemd, "ss", "org.freedesktop.systemd1.Unit", property);
}

static int on_stopped(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        const sd_bus_error *error = sd_bus_message_get_error(reply);
        Systemd *systemd = userdata;

        if (error && !sd_bus_error_has_name(error, "org.freedesktop.systemd1.NoSuchUnit"))
                log_warning("Cannot stop irqbalance.service: %s", error->message);
        if (!error && systemd->irqbalance_ran)
                note_irqbalance("Took over from irqbalance: stopped irqbalance.service, which cannot start again while "
                                "numad-tune acts.");
        else if (!error && systemd->irqbalance_enabled)
                note_irqbalance("Took over from irqbalance: irqbalance.service is enabled, but cannot start while "
                                "numad-tune acts.");
        systemd->n_calls--;
        systemd->on_answer(systemd->userdata);
        return 0;
}

static void stop_irqbalance(Systemd *systemd) {
        if (unit_has_drop_in(systemd->kernel, IRQBALANCE_UNIT, CLIENT_DROP_IN) || connect_to_systemd(systemd) < 0)
                return;

        /* PID 1 answers in order, so these tell how things stood before the stop. */
        ask_about_irqbalance(systemd, "ActiveState", on_active_state);
        ask_about_irqbalance(systemd, "UnitFileState", on_file_state);
        if (sd_bus_call_method_async(systemd->bus, NULL, NULL, SYSTEMD_PATH, SYSTEMD_MANAGER, "StopUnit", on_stopped,
                                     systemd, "ss", IRQBALANCE_UNIT, "replace") >= 0)
                systemd->n_calls++;
}

void systemd_hold_back_irqbalance(Systemd *systemd, bool on) {
        if (on == systemd->holds_back_irqbalance || !kernel_is_live(systemd->kernel))
                return;
        systemd->holds_back_irqbalance = on;
        if (!on) {
                (void) kernel_remove(systemd->kernel, ACTING_PATH, 0);
                if (systemd->irqbalance_ran || systemd->irqbalance_enabled)
                        note_irqbalance("No longer holding irqbalance back. To have it balance the interrupts, run "
                                        "'systemctl start irqbalance'.");
                systemd->irqbalance_ran = systemd->irqbalance_enabled = false;
                return;
        }
        (void) kernel_replace_file(systemd->kernel, ACTING_PATH, "");
        stop_irqbalance(systemd);
}

int systemd_listen(Systemd *systemd) {
        if (systemd->on_signal)
                return connect_to_systemd(systemd);
        if (systemd->n_calls == 0)
                systemd_done(systemd);
        return 0;
}

void systemd_retry_reload(Systemd *systemd) {
        if (systemd->reload_wanted)
                systemd_reload(systemd);
}

bool systemd_is_stopping_us_for_good(Systemd *systemd) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *job = NULL;
        _cleanup_free_ char *state = NULL, *type = NULL;
        const char *path;
        uint32_t id;

        if (connect_to_systemd(systemd) < 0)
                return false;
        if (sd_bus_get_property_string(systemd->bus, NULL, SYSTEMD_PATH, SYSTEMD_MANAGER, "SystemState", NULL,
                                       &state) >= 0 &&
            streq(state, "stopping"))
                return false;
        return sd_bus_get_property(systemd->bus, NULL, SYSTEMD_PATH "/unit/self", "org.freedesktop.systemd1.Unit",
                                   "Job", NULL, &job, "(uo)") < 0 ||
               sd_bus_message_read(job, "(uo)", &id, &path) < 0 || id == 0 ||
               sd_bus_get_property_string(systemd->bus, NULL, path, "org.freedesktop.systemd1.Job", "JobType", NULL,
                                          &type) < 0 ||
               !streq(type, "restart");
}
