/* SPDX-License-Identifier: MIT */
#include "base/text.h"
#include "bus/parts.h"
#include "rules/limits.h"

static int on_owner_gone(sd_bus_track *track, void *userdata) {
        bus_drop_trial(userdata);
        return 0;
}

static void let_go(BusTrial *trial) {
        trial->call = sd_bus_message_unref(trial->call);
        trial->owner = sd_bus_track_unref(trial->owner);
}

void bus_drop_trial(Bus *bus) {
        if (!bus->trial.owner)
                return;
        let_go(&bus->trial);
        bus->trial.handlers->abandon(bus->trial.userdata);
}

static int read_options(sd_bus_message *call, Strings *options, sd_bus_error *error) {
        const char *option;
        int r = sd_bus_message_enter_container(call, 'a', "s");

        while (r >= 0 && (r = sd_bus_message_read(call, "s", &option)) > 0)
                /* An option may have its value in a word of its own. */
                r = options->n < 2 * OPTIONS_MAX
                            ? strings_add(options, option)
                            : sd_bus_error_setf(error, BUS_ERROR_BAD_RULES, "expected at most %d options", OPTIONS_MAX);
        return r;
}

static int begin(Bus *bus, sd_bus_message *call, pid_t caller, sd_bus_error *error) {
        _cleanup_(sd_bus_track_unrefp) sd_bus_track *owner = NULL;
        _cleanup_(strings_done) Strings options = {};
        BusTrial *trial = &bus->trial;
        const char *subject;
        int r;

        r = sd_bus_message_rewind(call, true);
        if (r < 0)
                return r;
        r = sd_bus_message_read(call, "s", &subject);
        if (r < 0)
                return r;
        r = read_options(call, &options, error);
        if (r < 0)
                return r;

        /* This fails for a caller that has left while polkit was asked. */
        r = sd_bus_track_new(bus->connection, &owner, on_owner_gone, bus);
        if (r < 0)
                return r;
        r = sd_bus_track_add_sender(owner, call);
        if (r < 0)
                return r;

        r = trial->handlers->begin(trial->userdata, subject, &options, error);
        if (r < 0)
                return r;
        assert(!trial->owner && !trial->call);
        trial->owner = TAKE_PTR(owner);
        trial->call = sd_bus_message_ref(call);
        return 1;
}

static int method_begin(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        return bus_authorize(userdata, call, begin, error);
}

static int method_go_on(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        bool ends = sd_bus_message_is_method_call(call, NULL, "End") > 0;
        BusTrial *trial = &((Bus *) userdata)->trial;
        int flag, r;

        if (!trial->owner || sd_bus_track_count_sender(trial->owner, call) <= 0)
                return sd_bus_error_set(error, BUS_ERROR_NO_SUCH_RULE, "This connection has no trial under way.");
        if (trial->call && !ends)
                return sd_bus_error_set(error, BUS_ERROR_FAILED, "The last call has yet to be answered.");
        r = sd_bus_message_read(call, "b", &flag);
        if (r < 0)
                return r;
        r = (ends ? trial->handlers->end : trial->handlers->switch_to)(trial->userdata, flag, error);
        if (r < 0)
                return r;

        if (trial->call)
                (void) sd_bus_reply_method_errorf(trial->call, BUS_ERROR_FAILED, "The trial is being ended.");
        sd_bus_message_unref(trial->call);
        trial->call = sd_bus_message_ref(call);
        return 1;
}

static int append_rule(sd_bus_message *reply, const Rule *rule) {
        int r = sd_bus_message_append(reply, "s", rule->name);

        if (r >= 0)
                r = sd_bus_message_open_container(reply, 'a', "(ss)");
        for (Key key = 0; key < N_KEYS && r >= 0; key++)
                if (settings_has(&rule->settings, key))
                        r = sd_bus_message_append(reply, "(ss)", key_to_string(key),
                                                  settings_text(&rule->settings, key));
        return r < 0 ? r : sd_bus_message_close_container(reply);
}

static int append_subject(sd_bus_message *reply, const TrialSubject *subject) {
        int r = sd_bus_message_open_container(reply, 'a', "ay");

        /* A cgroup's name need not be UTF-8. */
        FOREACH(cgroup, subject->cgroups)
                if (r >= 0)
                        r = sd_bus_message_append_array(reply, 'y', *cgroup, strlen(*cgroup));
        if (r >= 0)
                r = sd_bus_message_close_container(reply);
        return r < 0 ? r
                     : sd_bus_message_append_array(reply, 'i', subject->pids.items, subject->pids.n * sizeof(pid_t));
}

static int reply_settled(sd_bus_message *call, const Rule *rule, const TrialSubject *subject, const Set *cpus) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        int r = sd_bus_message_new_method_return(call, &reply);

        if (r >= 0)
                r = sd_bus_message_append(reply, "s", SET_LIST(*cpus));
        if (r >= 0)
                r = sd_bus_message_is_method_call(call, NULL, "Begin") > 0 ? append_rule(reply, rule)
                                                                           : append_subject(reply, subject);
        return r < 0 ? r : sd_bus_send(NULL, reply, NULL);
}

void bus_trial_settled(BusTrial *trial, const Rule *rule, const TrialSubject *subject, const Set *cpus) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = TAKE_PTR(trial->call);
        int r = call ? reply_settled(call, rule, subject, cpus) : 0;

        if (r < 0)
                (void) sd_bus_reply_method_errno(call, r, NULL);
}

static void tell_owner(sd_bus_track *owner, const char *failure) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *signal = NULL;
        const char *name = sd_bus_track_first(owner);

        if (name &&
            sd_bus_message_new_signal(sd_bus_track_get_bus(owner), &signal, BUS_PATH, BUS_TRIAL_INTERFACE, "Aborted") >=
                    0 &&
            sd_bus_message_set_destination(signal, name) >= 0 && sd_bus_message_append(signal, "s", failure) >= 0)
                (void) sd_bus_send(NULL, signal, NULL);
}

void bus_trial_ended(BusTrial *trial, const char *failure) {
        if (trial->call && failure)
                (void) sd_bus_reply_method_errorf(trial->call, BUS_ERROR_FAILED, "%s", failure);
        else if (trial->call)
                (void) sd_bus_reply_method_return(trial->call, NULL);
        else if (trial->owner && failure)
                tell_owner(trial->owner, failure);
        let_go(trial);
}

/* clang-format off */
static const sd_bus_vtable vtable[] = {
        SD_BUS_VTABLE_START(0),
        SD_BUS_METHOD_WITH_ARGS("Begin", SD_BUS_ARGS("s", unit_or_pid, "as", options),
                                SD_BUS_RESULT("s", cpus, "s", name, "a(ss)", keys),
                                method_begin, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Switch", SD_BUS_ARGS("b", with_rule),
                                SD_BUS_RESULT("s", cpus, "aay", cgroups, "ai", pids),
                                method_go_on, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("End", SD_BUS_ARGS("b", keep),
                                SD_BUS_NO_RESULT, method_go_on, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_SIGNAL_WITH_ARGS("Aborted", SD_BUS_ARGS("s", message), 0),
        SD_BUS_VTABLE_END,
};
/* clang-format on */

int bus_add_trial(Bus *bus) {
        return sd_bus_add_object_vtable(bus->connection, NULL, BUS_PATH, BUS_TRIAL_INTERFACE, vtable, bus);
}

bool bus_is_trial_call(sd_bus_message *call) {
        return streq_ptr(sd_bus_message_get_path(call), BUS_PATH) &&
               (sd_bus_message_is_method_call(call, BUS_TRIAL_INTERFACE, "Begin") > 0 ||
                sd_bus_message_is_method_call(call, BUS_TRIAL_INTERFACE, "Switch") > 0 ||
                sd_bus_message_is_method_call(call, BUS_TRIAL_INTERFACE, "End") > 0);
}
