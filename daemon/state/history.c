/* SPDX-License-Identifier: MIT */
#include "state/history.h"

const char *cause_name(Cause cause) {
        static const char *const names[N_CAUSES] = { "start", "event", "rules", "drift", "load", "revert" };

        return names[cause];
}

static void placement_done(Placement *placement) {
        free(placement->subject);
        free(placement->message);
        free(placement->detail);
}

int history_add(History *history, const char *kind, const char *subject, Cause cause, const char *message,
                const char *detail) {
        Placement placement = {
                clock_usec(CLOCK_REALTIME), kind, strdup(subject), cause, strdup(message), strdup(detail)
        };

        if (!placement.subject || !placement.message || !placement.detail ||
            vector_append(&history->placements, placement) < 0) {
                placement_done(&placement);
                return -ENOMEM;
        }
        history->n_placements++;
        if (history->placements.n > HISTORY_MAX) {
                placement_done(&history->placements.items[0]);
                vector_remove(&history->placements, 0);
        }
        return 0;
}

void history_done(History *history) {
        FOREACH(placement, history->placements)
                placement_done(placement);
        vector_done(&history->placements);
}
