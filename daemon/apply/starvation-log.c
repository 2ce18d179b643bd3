/* SPDX-License-Identifier: MIT */
#include "apply/starvation-log.h"
#include "base/log.h"
#include "plan/starvation.h"

void starvation_log_done(StarvationLog *log) {
        FOREACH(starvation, *log)
                free(starvation->title);
        vector_done(log);
}

static int compare_serial(const void *serial, const void *starvation) {
        return COMPARE(*(const uint64_t *) serial, ((const Starvation *) starvation)->serial);
}

static void tell(const Starvation *starvation, const Workload *workload, int level, const char *message) {
        history_note(&(Placement){ .kind = SUBJECT_SERVICE,
                                   .subject = starvation->title,
                                   .rule = workload ? workload->rule->name : NULL,
                                   .units = workload ? workload->unit : NULL,
                                   .cause = CAUSE_STARVING,
                                   .level = level },
                     "%s", message);
}

static int begin(StarvationLog *log, const ServicePlan *service, usec_t time) {
        const Workload *workload = service->workload;
        _cleanup_free_ char *title = strdup(WORKLOAD_TITLE(workload));
        Starvation *starvation =
                title ? vector_insert(log, vector_bound(log, &workload->serial, compare_serial)) : NULL;
        char message[400];

        if (!starvation)
                return -ENOMEM;
        *starvation = (Starvation){ workload->serial, TAKE_PTR(title), time, true };
        tell(starvation, workload, LOG_WARNING, FORMAT(message, "is starving: %s.", service_starvation(service)->text));
        return 0;
}

static void end(const Starvation *starvation, const Inputs *inputs) {
        const Workload *workload = workloads_find(&inputs->workloads, starvation->serial);
        uintmax_t seconds = (inputs->time - starvation->since + USEC_PER_SEC / 2) / USEC_PER_SEC;
        char message[200];

        if (seconds < 120)
                FORMAT(message, "is no longer starving, after %ju s: ", seconds);
        else
                FORMAT(message, "is no longer starving, after %ju min: ", seconds / 60);

        if (!workload || workload->processes.n == 0)
                APPEND(message, "it has stopped, or its rule has gone.");
        else if (workload->meter.supply == SUPPLY_STARVING)
                APPEND(message, "its rule has stopped applying, though it may still wait for a CPU.");
        else if (workload->meter.supply == SUPPLY_THROTTLED)
                APPEND(message, "it now waits for its own CPU quota.");
        else
                APPEND(message, "it waits for a CPU %.0f%% of the time.", MAX(workload->meter.wait_share, 0) * 100);
        tell(starvation, workload, LOG_INFO, message);
}

int starvation_log_follow(StarvationLog *log, const Inputs *inputs, const Plan *plan) {
        int r;

        FOREACH(starvation, *log)
                starvation->lasts = false;
        FOREACH(service, plan->services) {
                Starvation *known;

                if (!service_starvation(service))
                        continue;
                known = vector_find(log, &service->workload->serial, compare_serial);
                if (known)
                        known->lasts = true;
                r = known || service_is_accepted(inputs, service, STARVING) ? 0 : begin(log, service, plan->time);
                if (r < 0)
                        return r;
        }

        for (size_t i = log->n; i-- > 0;) {
                if (log->items[i].lasts)
                        continue;
                end(&log->items[i], inputs);
                free(log->items[i].title);
                vector_remove(log, i);
        }
        return 0;
}
