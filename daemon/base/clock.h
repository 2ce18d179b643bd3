/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>
#include <time.h>

typedef uint64_t usec_t;

#define NSEC_PER_USEC UINT64_C(1000)
#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
/* The unit of times in /proc, USER_HZ. */
#define USEC_PER_TICK 10000

static inline usec_t clock_usec(clockid_t clock) {
        struct timespec time;

        clock_gettime(clock, &time);
        return (usec_t) time.tv_sec * USEC_PER_SEC + (usec_t) time.tv_nsec / NSEC_PER_USEC;
}

static inline usec_t now(void) {
        return clock_usec(CLOCK_MONOTONIC);
}
