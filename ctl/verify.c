/* SPDX-License-Identifier: MIT */
#include "output.h"
#include "report/audit.h"
#include "report/report.h"
#include "source.h"

static int audit(Ctl *ctl) {
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        int r = kernel_open(field_string(ctl->report, "root"), &kernel) ?: report_audit(kernel, ctl->report);

        return r < 0 ? log_error_errno(r, "Cannot audit the host") : 0;
}

/* The daemon knows nothing of a mistake that it has not been asked to load. */
static int audit_files(Ctl *ctl) {
        _cleanup_(world_done) World world = WORLD_CLOSED;
        bool failed = false;
        Doc findings = { field(ctl->report, "findings"), &failed };

        if (ctl->world_open)
                return 0;
        if (world_open(&world, field_string(ctl->report, "root"), field_string(ctl->report, "config")) < 0)
                return -EIO;
        FOREACH(message, world.rules.mistakes.messages) {
                bool known = strstr(*message, strerror(EACCES));

                FIELD_FOREACH(finding, ctl->report, "findings")
                        known |= field_is(finding, "message", ESCAPE(*message));
                if (!known)
                        add_finding(findings, SEVERITY_FAULT, "bad-rule", "rules",
                                    "Correct it before the next reload or restart.", "%s", *message);
        }
        return failed ? log_oom() : 0;
}

int verb_verify(Ctl *ctl) {
        _cleanup_(json_object_putp) json_object *result = NULL;
        size_t n_faults = 0, n_warnings;
        bool failed;

        if (source_fetch(ctl, false) < 0 || audit(ctl) < 0 || audit_files(ctl) < 0)
                return EXIT_FAILURE;
        FIELD_FOREACH(finding, ctl->report, "findings")
                n_faults += field_is(finding, "severity", "fault");
        n_warnings = field_length(ctl->report, "findings") - n_faults;

        if (ctl->json) {
                Doc doc = doc_new(&failed);

                doc_bool(doc, "ok", n_faults == 0);
                doc_int(doc, "faults", (int64_t) n_faults);
                doc_int(doc, "warnings", (int64_t) n_warnings);
                doc_share(doc, "findings", field(ctl->report, "findings"));
                (void) doc_finish(doc, &result);
                return print_json(result, NULL) || n_faults > 0;
        }

        output_begin(ctl);
        print_folded(n_faults > 0 ? TONE_BAD : TONE_GOOD, "", "%zu fault%s, %zu warning%s.", n_faults, plural(n_faults),
                     n_warnings, plural(n_warnings));
        for (int faults = true; faults >= false; faults--)
                FIELD_FOREACH(finding, ctl->report, "findings")
                        if (field_is(finding, "severity", "fault") == faults) {
                                putchar('\n');
                                print_finding(finding);
                        }
        return n_faults > 0;
}
