/* SPDX-License-Identifier: MIT */
#include "undo/drop-ins.h"
#include "undo/undo.h"

static int compare_drop_in(const void *unit, const void *drop_in) {
        return strcmp(unit, ((const DropIn *) drop_in)->unit);
}

static void drop_in_done(DropIn *drop_in) {
        free(drop_in->unit);
        free(drop_in->text);
        free(drop_in->cpus);
        free(drop_in->nodes);
        free(drop_in->own_cpus);
}

const DropIn *drop_ins_find(const DropIns *drop_ins, const char *unit) {
        return vector_find(drop_ins, unit, compare_drop_in);
}

int drop_ins_put(DropIns *drop_ins, const DropIn *drop_in) {
        _cleanup_(drop_in_done) DropIn copy = { .unit = strdup(drop_in->unit), .text = strdup(drop_in->text) };
        DropIn *slot = vector_find(drop_ins, drop_in->unit, compare_drop_in);

        if (!copy.unit || !copy.text || packed_store(&copy.cpus, unpack(drop_in->cpus)) < 0 ||
            packed_store(&copy.nodes, unpack(drop_in->nodes)) < 0 || packed_copy(&copy.own_cpus, drop_in->own_cpus) < 0)
                return -ENOMEM;
        if (!slot)
                slot = vector_insert(drop_ins, vector_bound(drop_ins, drop_in->unit, compare_drop_in));
        if (!slot)
                return -ENOMEM;

        drop_in_done(slot);
        *slot = TAKE_STRUCT(copy);
        return 0;
}

int drop_ins_put_all(DropIns *drop_ins, const DropIns *others) {
        FOREACH(drop_in, *others)
                if (drop_ins_put(drop_ins, drop_in) < 0)
                        return -ENOMEM;
        return 0;
}

void drop_ins_remove(DropIns *drop_ins, const DropIn *drop_in) {
        size_t index = drop_in - drop_ins->items;

        drop_in_done(&drop_ins->items[index]);
        vector_remove(drop_ins, index);
}

void drop_ins_done(DropIns *drop_ins) {
        FOREACH(drop_in, *drop_ins)
                drop_in_done(drop_in);
        vector_done(drop_ins);
}

/* Retires the unit's masks other than that of `current`. Returns whether that one is there. */
static bool retire_masks(Undo *undo, const char *unit, const DropIn *current) {
        StartMaskRange masks = start_masks_of(&undo->start_masks, unit);
        bool found = false;

        FOREACH(mask, masks) {
                mask->retired = !current || !packed_equal(mask->cpus, current->cpus) ||
                                !packed_equal(mask->own_cpus, current->own_cpus) ||
                                !mask->own_cpus != !current->own_cpus;
                found |= !mask->retired;
        }
        return found;
}

int undo_note_drop_in(Undo *undo, const DropIn *drop_in) {
        const DropIn *known = drop_ins_find(&undo->drop_ins, drop_in->unit);
        int r;

        if (known && streq(known->text, drop_in->text))
                return 0;

        /* Even an empty mask has a meaning: it keeps an instance from going by its template's. */
        r = retire_masks(undo, drop_in->unit, drop_in)
                    ? 0
                    : start_masks_add(&undo->start_masks,
                                      &(StartMask){ drop_in->unit, drop_in->cpus, drop_in->own_cpus });
        if (r < 0)
                return r;
        undo->dirty = true;
        return drop_ins_put(&undo->drop_ins, drop_in);
}

void undo_forget_drop_in(Undo *undo, const char *unit) {
        const DropIn *known = drop_ins_find(&undo->drop_ins, unit);

        if (!known)
                return;
        (void) retire_masks(undo, unit, NULL);
        drop_ins_remove(&undo->drop_ins, known);
        undo->dirty = true;
}

bool undo_has_retired_masks(const Undo *undo) {
        FOREACH(mask, undo->start_masks)
                if (mask->retired)
                        return true;
        return false;
}

void undo_forget_retired_masks(Undo *undo) {
        size_t kept = 0;

        FOREACH(mask, undo->start_masks)
                if (mask->retired)
                        start_mask_done(mask);
                else
                        undo->start_masks.items[kept++] = *mask;
        undo->dirty |= kept < undo->start_masks.n;
        undo->start_masks.n = kept;
}
