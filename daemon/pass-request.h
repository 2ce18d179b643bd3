/* SPDX-License-Identifier: MIT */
#pragma once

#include "plan/plan.h"

/* Why a pass is to run. All that is asked for before it starts is merged into one. */
typedef struct PassRequest {
        Stale stale;
        Cause cause;     /* CAUSE_DRIFT if nothing in particular has happened. */
        usec_t since;    /* Of the first event that it answers, or 0. */
        bool by_command; /* Somebody waits for it. */
        bool irqs_once;  /* It places interrupts although irqbalance.service is stopped. */
} PassRequest;

#define PASS_REQUEST(stale_, cause_) ((PassRequest){ .stale = (stale_), .cause = (cause_) })

/* A command outweighs an event, and what moves everything outweighs what moves one service. */
static inline Cause cause_merge(Cause a, Cause b) {
        static const int weights[N_CAUSES] = {
                [CAUSE_EVENT] = 1,      [CAUSE_PAUSE] = 2, [CAUSE_REGISTER] = 3, [CAUSE_UNREGISTER] = 3,
                [CAUSE_IRQBALANCE] = 4, [CAUSE_RULES] = 5, [CAUSE_TRIAL] = 6,    [CAUSE_REVERT] = 6,
                [CAUSE_RESUME] = 6,     [CAUSE_START] = 6,
        };

        /* Of two that weigh the same, the later has undone the earlier. */
        return weights[a] > weights[b] ? a : b;
}

static inline void pass_request_merge(PassRequest *request, const PassRequest *more) {
        request->stale |= more->stale;
        request->cause = cause_merge(request->cause, more->cause);
        request->since = request->since ?: more->since;
        request->by_command |= more->by_command;
        request->irqs_once |= more->irqs_once;
}
