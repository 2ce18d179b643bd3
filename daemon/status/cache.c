/* SPDX-License-Identifier: MIT */
#include "status/cache.h"

#define REUSE_PER_COST 4

static int rebuild(StatusCache *cache, StatusDetail detail, usec_t start) {
        const Status *status;
        usec_t end;
        int r;

        /* Two of them at once would double the peak of memory. */
        status_cache_invalidate(cache);
        r = cache->build(cache->userdata, detail, &status);
        if (r < 0)
                return r;

        end = cache->clock(cache->userdata);
        cache->status = status;
        cache->expiry = end + REUSE_PER_COST * (end - start);
        return 0;
}

int status_cache_get(StatusCache *cache, StatusDetail detail, const Status **ret) {
        usec_t time = cache->clock(cache->userdata);

        if (!cache->status || cache->status->detail < detail || time >= cache->expiry) {
                int r = rebuild(cache, detail, time);

                if (r < 0)
                        return r;
        }
        *ret = status_ref(cache->status);
        return 0;
}

usec_t status_cache_expiry(const StatusCache *cache) {
        return cache->expiry;
}

void status_cache_invalidate(StatusCache *cache) {
        cache->status = status_unref(cache->status);
        cache->expiry = 0;
}
