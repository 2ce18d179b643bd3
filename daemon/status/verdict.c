/* SPDX-License-Identifier: MIT */
/* The headline. It says "Aligned" only if all is, and otherwise starts with the worst. */

#include "status/builder.h"

#define VERDICT_SIZE 512
#define say(verdict, ...)                                                     \
        (text_append((verdict), VERDICT_SIZE, "%s", (verdict)[0] ? " " : ""), \
         text_append((verdict), VERDICT_SIZE, __VA_ARGS__))

/* Of the services that run, and whose rules ask for something. */
typedef struct ServiceTally {
        unsigned running, misplaced, starving;
        const StatusService *last_misplaced, *last_starving;
} ServiceTally;

static const char *is_or_are(unsigned n) {
        return n == 1 ? "is" : "are";
}

static ServiceTally tally_services(const Status *status) {
        ServiceTally tally = {};

        FOREACH(service, status->services) {
                if (status_service_is_starving(service)) {
                        tally.starving++;
                        tally.last_starving = service;
                }
                if (!status_service_is_to_be_placed(service))
                        continue;
                tally.running++;
                if (service->state != STATE_ALIGNED && service->state != STATE_STARVING) {
                        tally.misplaced++;
                        tally.last_misplaced = service;
                }
        }
        return tally;
}

static void describe_starving(const ServiceTally *tally, char *verdict) {
        if (tally->starving == 1)
                say(verdict, "%.100s is starving for CPU time.", tally->last_starving->title);
        else if (tally->starving > 1)
                say(verdict, "%u services are starving for CPU time.", tally->starving);
}

static void describe_misplaced(const ServiceTally *tally, char *verdict) {
        if (tally->misplaced == 1)
                say(verdict, "%.100s is not in place (%s).", tally->last_misplaced->title,
                    placement_state_name(tally->last_misplaced->state));
        else if (tally->misplaced > 1)
                say(verdict, "%u of %u running services are not in place.", tally->misplaced, tally->running);
}

static void describe_irqs(const Status *status, char *verdict) {
        const StatusSummary *summary = &status->summary;
        unsigned movable = status_movable_irqs(status);

        if (movable == 0)
                say(verdict, "There are no movable interrupts.");
        else if (summary->remote > 0)
                say(verdict, "%u of %u movable interrupt%s %s on the wrong CPUs.", summary->remote, movable,
                    plural(movable), is_or_are(summary->remote));
        else if (summary->pending > 0)
                say(verdict, "%u of %u movable interrupt%s %s on the right node, but not yet in place.",
                    summary->pending, movable, plural(movable), is_or_are(summary->pending));
        else
                say(verdict, "%u of %u movable interrupt%s %s in place.", summary->placed, movable, plural(movable),
                    is_or_are(summary->placed));
}

static void describe_alignment(unsigned n_irqs, unsigned n_services, char *verdict) {
        if (n_irqs == 0 && n_services == 0)
                say(verdict, "Nothing to align: there are no movable interrupts.");
        else if (n_irqs == 0)
                say(verdict, "Aligned: %u service%s %s in place. There are no movable interrupts.", n_services,
                    plural(n_services), is_or_are(n_services));
        else if (n_services == 0)
                say(verdict, "Aligned: %u of %u movable interrupt%s %s in place.", n_irqs, n_irqs, plural(n_irqs),
                    is_or_are(n_irqs));
        else
                say(verdict, "Aligned: %u of %u movable interrupt%s and %u service%s are in place.", n_irqs, n_irqs,
                    plural(n_irqs), n_services, plural(n_services));
}

int build_verdict(const Builder *builder) {
        Status *status = builder->status;
        ServiceTally tally = tally_services(status);
        unsigned n_faults = status->summary.faults, movable = status_movable_irqs(status);
        char verdict[VERDICT_SIZE] = "";

        describe_starving(&tally, verdict);
        if (n_faults > 0)
                say(verdict, "%u fault%s attention.", n_faults, n_faults == 1 ? " needs" : "s need");
        describe_misplaced(&tally, verdict);

        if (verdict[0] || status->summary.placed < movable)
                describe_irqs(status, verdict);
        else
                describe_alignment(movable, tally.running, verdict);
        return record_set_text(&status->verdict, verdict);
}
