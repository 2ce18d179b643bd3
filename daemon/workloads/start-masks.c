/* SPDX-License-Identifier: MIT */
#include "workloads/start-masks.h"
#include "base/text.h"

static int compare_start_mask(const void *unit, const void *mask) {
        return strcmp(unit, ((const StartMask *) mask)->unit);
}

StartMaskRange start_masks_of(const StartMasks *masks, const char *unit) {
        size_t first = vector_bound(masks, unit, compare_start_mask), end = first;

        while (end < masks->n && streq(masks->items[end].unit, unit))
                end++;
        return (StartMaskRange){ end > first ? &masks->items[first] : NULL, end - first };
}

int start_masks_add(StartMasks *masks, const StartMask *values) {
        _cleanup_(start_mask_done) StartMask mask = { .unit = strdup(values->unit), .retired = values->retired };
        size_t first = vector_bound(masks, values->unit, compare_start_mask);
        StartMask *slot;

        if (!mask.unit || packed_store(&mask.cpus, unpack(values->cpus)) < 0 ||
            packed_copy(&mask.own_cpus, values->own_cpus) < 0)
                return -ENOMEM;
        /* A unit's newest mask comes first, and the state file has the retired ones in that order. */
        slot = vector_insert(masks, mask.retired ? first + start_masks_of(masks, mask.unit).n : first);
        if (!slot)
                return -ENOMEM;
        *slot = TAKE_STRUCT(mask);
        return 0;
}

void start_mask_done(StartMask *mask) {
        free(mask->unit);
        free(mask->cpus);
        free(mask->own_cpus);
}

void start_masks_done(StartMasks *masks) {
        FOREACH(mask, *masks)
                start_mask_done(mask);
        vector_done(masks);
}
