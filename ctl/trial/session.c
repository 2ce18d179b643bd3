/* SPDX-License-Identifier: MIT */
#include "session.h"
#include "../client.h"
#include "base/bus-names.h"

/* The daemon has limits of its own, which grow with the memory that has to move. */
#define NO_TIMEOUT UINT64_MAX

typedef struct Answer {
        bool arrived;
        sd_bus_message *reply;
} Answer;

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *userdata) {
        ((Session *) userdata)->interrupted = true;
        return 0;
}

static void note_loss(Session *session) {
        if (!TAKE(session->open, false))
                return;
        if (sd_bus_is_open(session->bus) <= 0)
                log_error("The system bus has gone, which ends the trial. numad-tune puts everything back.");
        else
                log_error("numad-tune has gone in the middle of the trial. It puts everything back when it starts "
                          "again.");
}

static int on_daemon_gone(sd_bus_track *track, void *userdata) {
        Session *session = userdata;

        session->tracker = sd_bus_track_unref(session->tracker);
        note_loss(session);
        return 0;
}

static int on_aborted(sd_bus_message *signal, void *userdata, sd_bus_error *unused) {
        Session *session = userdata;
        const char *message;

        if (session->daemon && streq_ptr(sd_bus_message_get_sender(signal), session->daemon) &&
            sd_bus_message_read(signal, "s", &message) > 0 && TAKE(session->open, false))
                (void) client_log_error(-ECANCELED, &SD_BUS_ERROR_MAKE_CONST(BUS_ERROR_FAILED, message));
        return 0;
}

static int open_loop(Session *session) {
        static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
        sigset_t mask;
        int r;

        r = sd_event_new(&session->event);
        if (r < 0)
                return r;

        /* Whoever started us may have had children reaped by the kernel, which would lose their status. */
        signal(SIGCHLD, SIG_DFL);
        sigemptyset(&mask);
        sigaddset(&mask, SIGCHLD);
        sigprocmask(SIG_BLOCK, &mask, NULL);
        FOREACH_ARRAY(number, signals) {
                struct sigaction action;

                /* Under nohup, a trial goes on without its terminal. */
                if (*number == SIGHUP && sigaction(*number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
                        continue;
                sigaddset(&mask, *number);
                sigprocmask(SIG_BLOCK, &mask, NULL);
                r = sd_event_add_signal(session->event, NULL, *number, on_signal, session);
                if (r < 0)
                        return r;
        }

        r = sd_bus_attach_event(session->bus, session->event, SD_EVENT_PRIORITY_NORMAL);
        if (r < 0)
                return r;
        return sd_bus_match_signal(session->bus, &session->abortion, BUS_NAME, BUS_PATH, BUS_TRIAL_INTERFACE, "Aborted",
                                   on_aborted, session);
}

int session_open(Session *session, sd_bus *bus) {
        int r;

        session->bus = bus;
        (void) sd_bus_set_allow_interactive_authorization(bus, isatty(STDIN_FILENO));
        r = open_loop(session);
        return r < 0 ? log_error_errno(r, "Cannot set up the event loop") : 0;
}

void session_done(Session *session) {
        sd_bus_track_unref(session->tracker);
        sd_bus_slot_unref(session->abortion);
        if (session->bus)
                (void) sd_bus_detach_event(session->bus);
        sd_event_unref(session->event);
        free(session->daemon);
}

void tried_rule_done(TriedRule *rule) {
        free(rule->name);
        free(rule->cpus);
        strings_done(&rule->keys);
        strings_done(&rule->values);
}

int session_wait(Session *session, const bool *done) {
        while (session->open && !session->interrupted && !*done) {
                int r = sd_event_run(session->event, UINT64_MAX);

                if (r < 0)
                        return log_error_errno(r, "Cannot wait");
        }
        return session->open && !session->interrupted ? 0 : -ECANCELED;
}

static int on_time(sd_event_source *source, uint64_t time, void *userdata) {
        *(bool *) userdata = true;
        return 0;
}

int session_sleep(Session *session, usec_t duration) {
        _cleanup_(sd_event_source_unrefp) sd_event_source *timer = NULL;
        bool over = false;
        int r = sd_event_add_time(session->event, &timer, CLOCK_MONOTONIC, now() + duration, 1, on_time, &over);

        return r < 0 ? log_error_errno(r, "Cannot wait") : session_wait(session, &over);
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
        *(Answer *) userdata = (Answer){ true, sd_bus_message_ref(reply) };
        return 0;
}

/* The daemon answers with an error only when the trial is over. */
static int report_error(Session *session, const sd_bus_error *error) {
        if (sd_bus_error_has_names(error, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_SERVICE_UNKNOWN,
                                   SD_BUS_ERROR_DISCONNECTED))
                note_loss(session);
        else if (sd_bus_error_has_names(error, SD_BUS_ERROR_UNKNOWN_METHOD, SD_BUS_ERROR_UNKNOWN_INTERFACE))
                log_error("The running numad-tune is too old for trials. 'systemctl restart numad-tune' starts the "
                          "installed one.");
        /* That is the answer to an End() which has overtaken polkit's verdict on Begin(). */
        else if (!sd_bus_error_has_name(error, BUS_ERROR_NO_SUCH_RULE))
                (void) client_log_error(-ECANCELED, error);
        session->open = false;
        return -ECANCELED;
}

static int call(Session *session, sd_bus_message *message, sd_bus_message **ret) {
        _cleanup_(sd_bus_slot_unrefp) sd_bus_slot *slot = NULL;
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        Answer answer = {};
        int r;

        r = sd_bus_call_async(session->bus, &slot, message, on_reply, &answer, NO_TIMEOUT);
        if (r < 0)
                return log_error_errno(r, "Cannot call the daemon");
        r = session_wait(session, &answer.arrived);
        reply = answer.reply;
        if (r < 0)
                return r;
        if (sd_bus_message_is_method_error(reply, NULL))
                return report_error(session, sd_bus_message_get_error(reply));
        *ret = TAKE_PTR(reply);
        return 0;
}

static int new_call(Session *session, const char *method, sd_bus_message **ret) {
        return sd_bus_message_new_method_call(session->bus, ret, session->daemon, BUS_PATH, BUS_TRIAL_INTERFACE,
                                              method);
}

static int call_with_flag(Session *session, const char *method, bool flag, sd_bus_message **ret) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;
        int r = new_call(session, method, &message);

        if (r >= 0)
                r = sd_bus_message_append(message, "b", flag);
        return r < 0 ? log_error_errno(r, "Cannot call the daemon") : call(session, message, ret);
}

/* A daemon that is restarted gets the well-known name, but not the trial. */
static int follow_daemon(Session *session) {
        _cleanup_(sd_bus_creds_unrefp) sd_bus_creds *creds = NULL;
        const char *name;
        int r;

        r = sd_bus_get_name_creds(session->bus, BUS_NAME, SD_BUS_CREDS_UNIQUE_NAME, &creds);
        if (r >= 0)
                r = sd_bus_creds_get_unique_name(creds, &name);
        if (r >= 0)
                r = replace_string(&session->daemon, name);
        if (r >= 0)
                r = sd_bus_track_new(session->bus, &session->tracker, on_daemon_gone, session);
        return r < 0 ? r : sd_bus_track_add_name(session->tracker, name);
}

static int read_rule(sd_bus_message *reply, TriedRule *rule) {
        const char *cpus, *name, *key, *value;
        int r = sd_bus_message_read(reply, "ss", &cpus, &name);

        if (r < 0)
                return r;
        if (replace_string(&rule->cpus, cpus) < 0 || replace_string(&rule->name, name) < 0)
                return -ENOMEM;
        r = sd_bus_message_enter_container(reply, 'a', "(ss)");
        while (r >= 0 && (r = sd_bus_message_read(reply, "(ss)", &key, &value)) > 0)
                r = strings_add(&rule->keys, key) ?: strings_add(&rule->values, value);
        return r;
}

int session_begin(Session *session, const char *subject, char **options, TriedRule *ret) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL, *reply = NULL;
        int r;

        r = follow_daemon(session);
        if (r >= 0)
                r = new_call(session, "Begin", &message);
        if (r < 0)
                return log_error_errno(r, "Cannot call the daemon");
        r = client_append_arguments(message, subject, options);
        if (r < 0)
                return r == -EINVAL ? log_refusal(r, NOT_UTF8_MESSAGE) : log_oom();

        session->open = true;
        r = call(session, message, &reply);
        if (r < 0)
                return r;
        r = read_rule(reply, ret);
        return r < 0 ? log_error_errno(r, "Cannot read the daemon's answer") : 0;
}

static int read_members(sd_bus_message *reply, Members *members) {
        const void *items;
        size_t size;
        int r = sd_bus_message_skip(reply, "s");

        if (r >= 0)
                r = sd_bus_message_enter_container(reply, 'a', "ay");
        while (r >= 0 && (r = sd_bus_message_read_array(reply, 'y', &items, &size)) > 0)
                r = strings_addf(&members->cgroups, "%.*s", (int) size, (const char *) items);
        if (r >= 0)
                r = sd_bus_message_exit_container(reply);
        if (r >= 0)
                r = sd_bus_message_read_array(reply, 'i', &items, &size);
        for (size_t i = 0; r >= 0 && i < size / sizeof(pid_t); i++)
                r = vector_append(&members->pids, ((const pid_t *) items)[i]);
        vector_sort(&members->pids, pid_compare);
        return r;
}

int session_switch(Session *session, bool with_rule, Members *ret) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        int r = call_with_flag(session, "Switch", with_rule, &reply);

        if (r < 0 || !ret)
                return r;
        r = read_members(reply, ret);
        return r < 0 ? log_error_errno(r, "Cannot read the daemon's answer") : 0;
}

int session_end(Session *session, bool keep) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        int r;

        if (!session->open)
                return -ECANCELED;
        /* Another Ctrl-C ends the waiting. */
        session->interrupted = false;
        r = call_with_flag(session, "End", keep, &reply);
        if (session->interrupted)
                log_error("Not waiting any longer. numad-tune finishes by itself.");
        session->open = false;
        return r;
}
