/* SPDX-License-Identifier: MIT */
/* The verbs that drive the daemon. */

#include "client.h"
#include "json-output.h"
#include "output.h"
#include "source.h"

static int command(Ctl *ctl, const char *method, const char *subject, char **options) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        int r = client_need_daemon(ctl);

        if (r < 0)
                return r;
        (void) sd_bus_set_allow_interactive_authorization(ctl->bus, isatty(STDIN_FILENO));
        r = client_call(ctl, method, subject, options, &error);
        if (r < 0)
                return client_log_error(r, &error);
        ctl->config = NULL;
        return source_fetch(ctl, STATUS_BRIEF);
}

static int conclude(Ctl *ctl, int r, const char *done, bool with_verdict) {
        if (r < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_status_parts(ctl, STATUS_KEY(mode), STATUS_KEY(verdict), STATUS_KEY(summary));
        print_folded(TONE_PLAIN, "", "%s%s%s", done, with_verdict ? " " : "", with_verdict ? ctl->status->verdict : "");
        if (with_verdict && ctl->status->mode != MODE_ACTING)
                printf("The daemon's mode is '%s'; see 'numatunectl status'.\n", mode_name(ctl->status->mode));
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
                return print_status_parts(ctl, STATUS_KEY(mode), STATUS_KEY(verdict), STATUS_KEY(summary),
                                          STATUS_KEY(services));

        name = ESCAPE(name);
        FOREACH(service, ctl->status->services)
                if (service->registered &&
                    (streq(service->name, name) || streq_ptr(startswith(service->name, "pid-"), name)))
                        print_folded(TONE_PLAIN, "", "Registered %s (%s): %s.", service->title,
                                     placement_state_name(service->state), service->reason);
        return EXIT_SUCCESS;
}
