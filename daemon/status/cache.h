/* SPDX-License-Identifier: MIT */
/* Keeps the last Status for a few times as long as it took to build, so that readers who come together share one.
 * It has no timer. Its owner asks when the Status will be of no more use, and drops it then to get the memory back. */
#pragma once

#include "status/status.h"

typedef struct StatusCache {
        /* Any failure, such as -EAGAIN for "not yet", is passed on and not remembered. */
        int (*build)(void *userdata, StatusDetail detail, const Status **ret);
        usec_t (*clock)(void *userdata);
        void *userdata;

        const Status *status;
        usec_t expiry;
} StatusCache;

/* The caller gets a reference, to a Status with at least that much detail. */
int status_cache_get(StatusCache *cache, StatusDetail detail, const Status **ret);
/* When the Status that it holds may be dropped; 0 if it holds none. */
usec_t status_cache_expiry(const StatusCache *cache);
/* Drops the Status, so that the next reader gets a new one. It is also all that a cache needs at its end. */
void status_cache_invalidate(StatusCache *cache);
