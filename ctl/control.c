/* SPDX-License-Identifier: MIT */
/* The verbs that drive the daemon, and monitor. */

#include "control.h"
#include "base/bus-names.h"
#include "lists.h"
#include "source.h"

int control_call(Ctl *ctl, const char *method, const char *subject, char **options, sd_bus_error *error) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;
        int r = sd_bus_message_new_method_call(ctl->bus, &call, BUS_NAME, BUS_PATH, BUS_MANAGER_INTERFACE, method);

        if (r >= 0 && subject)
                r = sd_bus_message_append(call, "s", subject);
        if (r >= 0 && options)
                r = sd_bus_message_append_strv(call, options);
        if (r == -EINVAL)
                return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                        "The arguments must be valid UTF-8; a glob can stand in for other bytes.");
        return r < 0 ? r : sd_bus_call(ctl->bus, call, 0, error, NULL);
}

static int command(Ctl *ctl, const char *method, const char *subject, char **options) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        int r = source_need_daemon(ctl);

        if (r < 0)
                return r;
        (void) sd_bus_set_allow_interactive_authorization(ctl->bus, isatty(STDIN_FILENO));
        r = control_call(ctl, method, subject, options, &error);
        if (r < 0)
                return source_log_error(r, &error);
        ctl->config = NULL;
        return source_fetch(ctl, true);
}

static int conclude(Ctl *ctl, int r, const char *done, bool with_verdict) {
        if (r < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "mode", "verdict", "summary", NULL });
        print_folded(TONE_PLAIN, "", "%s%s%s", done, with_verdict ? " " : "",
                     with_verdict ? field_text(ctl->report, "verdict") : "");
        if (with_verdict && !field_is(ctl->report, "mode", "act"))
                printf("The daemon's mode is '%s'; see 'numatunectl status'.\n", field_text(ctl->report, "mode"));
        return EXIT_SUCCESS;
}

int verb_reload(Ctl *ctl) {
        if (ctl->config)
                return log_refusal(
                        EXIT_USAGE,
                        "The daemon reloads its own files. To try another, use 'numatunectl --config FILE plan'.");
        return conclude(ctl, command(ctl, "Reload", NULL, NULL), "Reloaded.", true);
}

int verb_pause(Ctl *ctl) {
        return conclude(ctl, command(ctl, "Pause", NULL, NULL),
                        "Paused until 'numatunectl resume' or a reboot. Everything stays where it is.", false);
}

int verb_resume(Ctl *ctl) {
        return conclude(ctl, command(ctl, "Resume", NULL, NULL), "Resumed.", true);
}

int verb_revert(Ctl *ctl) {
        return conclude(ctl, command(ctl, "Revert", NULL, NULL),
                        "The originals are restored. The daemon is paused until 'numatunectl resume' or a reboot.",
                        false);
}

int verb_unregister(Ctl *ctl) {
        return conclude(ctl, command(ctl, "Unregister", ctl->arguments[0], NULL), "Unregistered.", false);
}

int verb_register(Ctl *ctl) {
        const char *name = ctl->arguments[0];

        if (name[0] == '-')
                return log_refusal(EXIT_USAGE, "Usage: numatunectl register UNIT|PID OPTION...");
        if (command(ctl, "Register", name, ctl->arguments + 1) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "mode", "verdict", "summary", "services", NULL });

        FIELD_FOREACH(service, ctl->report, "services") {
                const char *own = field_text(service, "name");

                if (field_bool(service, "registered") && (streq(own, name) || streq_ptr(startswith(own, "pid-"), name)))
                        print_folded(TONE_PLAIN, "", "Registered %s (%s): %s.", field_text(service, "title"),
                                     field_text(service, "state"), field_text(service, "reason"));
        }
        return EXIT_SUCCESS;
}

static int on_placed(sd_bus_message *signal, void *userdata, sd_bus_error *error) {
        _cleanup_(json_object_putp) json_object *line = NULL;
        const char *kind, *subject, *cause, *message;
        const Ctl *ctl = userdata;
        uint64_t time;
        bool failed;

        if (sd_bus_message_read(signal, "tssss", &time, &kind, &subject, &cause, &message) < 0)
                return 0;
        if (ctl->json) {
                Doc doc = doc_new(&failed);

                doc_int(doc, "time_usec", (int64_t) time);
                doc_string(doc, "kind", kind);
                doc_string(doc, "subject", subject);
                doc_string(doc, "cause", cause);
                doc_string(doc, "message", message);
                if (doc_finish(doc, &line) >= 0)
                        puts(document_text(line, false) ?: "{}");
        } else
                printf("%s %s: %s\n", format_time((int64_t) time, SCRATCH), ESCAPE(subject), ESCAPE(message));
        fflush(stdout);
        return 0;
}

int verb_monitor(Ctl *ctl) {
        int r = source_need_daemon(ctl);

        if (r < 0)
                return EXIT_FAILURE;
        r = sd_bus_match_signal(ctl->bus, NULL, BUS_NAME, BUS_PATH, BUS_MANAGER_INTERFACE, "Placed", on_placed, ctl);
        if (r >= 0)
                log_info("Waiting for placements; press Ctrl-C to stop.");
        while (r >= 0 && !ferror(stdout))
                if ((r = sd_bus_process(ctl->bus, NULL)) == 0)
                        r = sd_bus_wait(ctl->bus, UINT64_MAX);
        if (r < 0)
                log_error_errno(r, "Lost the system bus");
        return EXIT_FAILURE;
}
