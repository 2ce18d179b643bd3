/* SPDX-License-Identifier: MIT */
#include "status/metrics.h"
#include "json-output.h"
#include "source.h"

int verb_metrics(Ctl *ctl) {
        if (source_fetch(ctl, STATUS_BRIEF) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_status_parts(ctl, STATUS_KEY(mode), STATUS_KEY(summary), STATUS_KEY(counters),
                                          STATUS_KEY(nodes), STATUS_KEY(devices), STATUS_KEY(services));
        status_write_metrics(ctl->status, clock_usec(CLOCK_REALTIME), stdout);
        return EXIT_SUCCESS;
}
