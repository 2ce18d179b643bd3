/* SPDX-License-Identifier: MIT */
#include "status/metrics.h"
#include "json-output.h"
#include "source.h"

int verb_metrics(Ctl *ctl) {
        if (source_fetch(ctl, STATUS_BRIEF) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_status_parts(ctl, STATUS_KEY(mode), STATUS_KEY(summary), STATUS_KEY(counters),
                                          STATUS_KEY(nodes), STATUS_KEY(devices), STATUS_KEY(services),
                                          STATUS_KEY(service_totals), STATUS_KEY(findings));
        if (status_write_metrics(ctl->status, clock_usec(CLOCK_REALTIME), stdout) < 0)
                return log_refusal(EXIT_FAILURE, "Out of memory.");
        return EXIT_SUCCESS;
}
