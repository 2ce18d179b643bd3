/* SPDX-License-Identifier: MIT */
/* Each change to the drop-ins costs a reload of PID 1, which stalls the whole machine's service management. So a
 * change that is not urgent has to last before it is written, and such writes are rationed. */
#pragma once

#include "base/clock.h"
#include "base/vector.h"

typedef struct DropInChange {
        uint32_t hash; /* Of the unit's name and its new text. */
        usec_t since;
} DropInChange;

typedef struct DropInPace {
        VECTOR(DropInChange) waiting; /* By hash. */
        usec_t spent_until;           /* When the ration will be whole again. */
        usec_t wary_until;            /* A drop-in has had to go, so it is not put back in a hurry. */
        uint64_t rules_serial;        /* Of the rules that the drop-ins were last written for. */
} DropInPace;

int drop_in_pace_copy(DropInPace *to, const DropInPace *from);
void drop_in_pace_done(DropInPace *pace);
