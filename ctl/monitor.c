/* SPDX-License-Identifier: MIT */
/* monitor: prints the daemon's Placed signals as they come. */

#include "base/bus-names.h"
#include "client.h"
#include "format.h"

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
                printf("%s %s: %s\n", format_time(time, SCRATCH), ESCAPE(subject), ESCAPE(message));
        fflush(stdout);
        return 0;
}

static int follow_placements(Ctl *ctl) {
        int r = sd_bus_match_signal(ctl->bus, NULL, BUS_NAME, BUS_PATH, BUS_MANAGER_INTERFACE, "Placed", on_placed,
                                    ctl);

        if (r < 0)
                return r;
        log_info("Waiting for the daemon to move something; press Ctrl-C to stop.");
        while (!ferror(stdout)) {
                r = sd_bus_process(ctl->bus, NULL);
                if (r == 0)
                        r = sd_bus_wait(ctl->bus, UINT64_MAX);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* It ends only by a signal or a failure. */
int verb_monitor(Ctl *ctl) {
        int r;

        if (client_need_daemon(ctl) < 0)
                return EXIT_FAILURE;
        r = follow_placements(ctl);
        if (r < 0)
                log_error_errno(r, "Lost the system bus");
        return EXIT_FAILURE;
}
