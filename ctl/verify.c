/* SPDX-License-Identifier: MIT */
/* verify: the Status's findings, the warnings that are accepted, and the hints of an audit. */

#include "audit.h"
#include "json-output.h"
#include "output.h"
#include "source.h"
#include "status/fields.h"

/* Of findings that differ only in the instance. */
#define ALIKE_SHOWN 3

static int collect_hints(const Status *status, StatusFindings *hints) {
        _cleanup_(findings_done) StatusFindings all = {};
        int r = audit_host(status, &all);

        if (r < 0)
                return log_error_errno(r, "Cannot audit the host");
        FOREACH(hint, all)
                if (!status_accepts(status, hint) && list_append(hints, &status_finding_type, hint) < 0)
                        return log_oom();
        return 0;
}

static int print_as_json(const Ctl *ctl, const StatusFindings *hints) {
        const Status *status = ctl->status;
        bool failed;
        Doc doc = doc_new(&failed), list;

        doc_bool(doc, "ok", status->summary.faults == 0);
        doc_int(doc, "faults", status->summary.faults);
        doc_int(doc, "warnings", status->summary.warnings);
        list = doc_array(doc, STATUS_KEY(findings));
        FOREACH(finding, status->findings)
                doc_share_item(list, ctl, findings, finding);
        /* Programs look for these codes here, whatever their severity. */
        FOREACH(hint, *hints) {
                _cleanup_(json_object_putp) json_object *json = NULL;

                failed |= record_to_json(&status_finding_type, hint, &json) < 0;
                doc_share(list, NULL, json);
        }
        list = doc_array(doc, STATUS_KEY(accepted));
        FOREACH(finding, status->accepted)
                doc_share_item(list, ctl, accepted, finding);
        return print_doc(doc);
}

static void print_findings(const StatusFindings *findings, Severity severity) {
        FOREACH(finding, *findings) {
                size_t n_earlier;

                if (finding->severity != severity)
                        continue;
                n_earlier = count_earlier_alike(findings, finding, ALIKE_SHOWN);
                if (n_earlier == ALIKE_SHOWN)
                        continue;
                putchar('\n');
                print_finding(finding);
                if (n_earlier == ALIKE_SHOWN - 1)
                        print_later_alike(findings, finding);
        }
}

static void print_accepted(const StatusFindings *accepted) {
        if (accepted->n > 0)
                putchar('\n');
        FOREACH(finding, *accepted)
                if (count_earlier_alike(accepted, finding, 1) == 0) {
                        print_folded(TONE_PLAIN, "accepted ", "%s [%s]", finding->message, finding->code);
                        print_later_alike(accepted, finding);
                }
}

static void print_verification(const Status *status, const StatusFindings *hints) {
        const StatusSummary *summary = &status->summary;
        char uncounted[128] = "";

        if (status->accepted.n > 0)
                APPEND(uncounted, "%zu accepted warning%s", status->accepted.n, plural(status->accepted.n));
        if (hints->n > 0)
                APPEND(uncounted, "%s%zu hint%s", uncounted[0] ? " and " : "", hints->n, plural(hints->n));
        print_folded(summary->faults > 0 ? TONE_BAD : TONE_GOOD, "", "%u fault%s, %u warning%s.%s%s%s", summary->faults,
                     plural(summary->faults), summary->warnings, plural(summary->warnings),
                     uncounted[0] ? " Not counted: " : "", uncounted, uncounted[0] ? "." : "");
        print_findings(&status->findings, SEVERITY_FAULT);
        print_findings(&status->findings, SEVERITY_WARNING);
        print_accepted(&status->accepted);
        print_findings(hints, SEVERITY_HINT);
}

int verb_verify(Ctl *ctl) {
        _cleanup_(findings_done) StatusFindings hints = {};
        int exit_status;

        if (source_fetch(ctl, STATUS_FULL) < 0 || collect_hints(ctl->status, &hints) < 0)
                return EXIT_FAILURE;
        exit_status = ctl->status->summary.faults > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (ctl->json)
                return exit_status | print_as_json(ctl, &hints);

        output_begin(ctl);
        print_verification(ctl->status, &hints);
        return exit_status;
}
