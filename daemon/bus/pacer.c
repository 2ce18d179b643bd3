/* SPDX-License-Identifier: MIT */
#include "bus/pacer.h"
#include "base/macro.h"

/* In the long run, readers get one part in so many of a CPU. */
#define TIME_PER_COST 8
#define ALLOWANCE_ALONE (3 * USEC_PER_SEC)
#define ALLOWANCE_CROWD (50 * USEC_PER_MSEC)
#define CROWD_LASTS (2 * USEC_PER_SEC)

static usec_t add_debt(usec_t paid_at, usec_t time, usec_t cost) {
        return MAX(paid_at, time - MIN(time, cost)) + TIME_PER_COST * cost;
}

static usec_t within_allowance_at(usec_t paid_at, usec_t allowance) {
        return paid_at - MIN(paid_at, TIME_PER_COST * allowance);
}

void pacer_note_crowd(Pacer *pacer, usec_t time) {
        pacer->crowded_until = time + CROWD_LASTS;
}

void pacer_charge(Pacer *pacer, usec_t time, usec_t cost) {
        pacer->paid_at = add_debt(pacer->paid_at, time, cost);
        if (time < pacer->crowded_until)
                pacer->crowd_paid_at = add_debt(pacer->crowd_paid_at, time, cost);
}

usec_t pacer_next(const Pacer *pacer) {
        return MAX(within_allowance_at(pacer->paid_at, ALLOWANCE_ALONE),
                   within_allowance_at(pacer->crowd_paid_at, ALLOWANCE_CROWD));
}
