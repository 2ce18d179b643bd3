/* SPDX-License-Identifier: MIT */
/* verify: the Status's findings, an audit of the host, and mistakes that the daemon has yet to load. */

#include "audit.h"
#include "json-output.h"
#include "output.h"
#include "source.h"
#include "status/fields.h"

static bool has_message(const StatusFindings *findings, const char *message) {
        FOREACH(finding, *findings)
                if (streq(finding->message, message))
                        return true;
        return false;
}

/* The daemon knows nothing of a mistake that it has not been asked to load. */
static int audit_files(const Ctl *ctl, StatusFindings *findings) {
        _cleanup_(strings_done) Strings mistakes = {};
        int r;

        if (ctl->status->mode == MODE_NO_DAEMON)
                return 0;
        r = source_list_mistakes(ctl->status, &mistakes);
        if (r < 0)
                return r;
        FOREACH(message, mistakes) {
                if (strstr(*message, strerror(EACCES)) || has_message(findings, ESCAPE(*message)))
                        continue;
                if (findings_add(findings, SEVERITY_FAULT, "bad-rule", "rules",
                                 "Correct it before the next reload or restart.", "%s", *message) < 0)
                        return log_oom();
        }
        return 0;
}

/* The Status's own findings come first. */
static int collect_findings(const Ctl *ctl, StatusFindings *findings) {
        int r;

        FOREACH(finding, ctl->status->findings)
                if (list_append(findings, &status_finding_type, finding) < 0)
                        return log_oom();
        r = audit_host(ctl->status, findings);
        if (r < 0)
                return log_error_errno(r, "Cannot audit the host");
        return audit_files(ctl, findings);
}

static int print_findings_as_json(const Ctl *ctl, const StatusFindings *findings) {
        size_t n_faults = findings_count(findings, SEVERITY_FAULT);
        bool failed;
        Doc doc = doc_new(&failed), list;

        doc_bool(doc, "ok", n_faults == 0);
        doc_int(doc, "faults", (int64_t) n_faults);
        doc_int(doc, "warnings", (int64_t) (findings->n - n_faults));
        list = doc_array(doc, STATUS_KEY(findings));
        FOREACH(finding, ctl->status->findings)
                doc_share_item(list, ctl, findings, finding);
        for (size_t i = ctl->status->findings.n; i < findings->n; i++) {
                _cleanup_(json_object_putp) json_object *json = NULL;

                failed |= record_to_json(&status_finding_type, &findings->items[i], &json) < 0;
                doc_share(list, NULL, json);
        }
        return print_doc(doc);
}

static void print_findings(const StatusFindings *findings) {
        static const Severity order[] = { SEVERITY_FAULT, SEVERITY_WARNING };
        size_t n_faults = findings_count(findings, SEVERITY_FAULT), n_warnings = findings->n - n_faults;

        print_folded(n_faults > 0 ? TONE_BAD : TONE_GOOD, "", "%zu fault%s, %zu warning%s.", n_faults, plural(n_faults),
                     n_warnings, plural(n_warnings));
        FOREACH_ARRAY(severity, order)
                FOREACH(finding, *findings)
                        if (finding->severity == *severity) {
                                putchar('\n');
                                print_finding(finding);
                        }
}

int verb_verify(Ctl *ctl) {
        _cleanup_(findings_done) StatusFindings findings = {};
        int exit_status;

        if (source_fetch(ctl, STATUS_FULL) < 0 || collect_findings(ctl, &findings) < 0)
                return EXIT_FAILURE;
        exit_status = findings_count(&findings, SEVERITY_FAULT) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (ctl->json)
                return exit_status | print_findings_as_json(ctl, &findings);

        output_begin(ctl);
        print_findings(&findings);
        return exit_status;
}
