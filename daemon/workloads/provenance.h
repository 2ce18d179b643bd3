/* SPDX-License-Identifier: MIT */
/* Where a thread's CPUs come from.
 *
 * Threads inherit their CPUs, so a mask that numatune gave spreads without its doing. A Provenance
 * travels the same way, from parent to child, and says what was given and what the thread would have
 * had instead. It never changes: a move puts a new one in front, and the earlier one stays behind it
 * for a moment, for the children that were born just before. */
#pragma once

#include "base/clock.h"
#include "base/set.h"

/* A fork copies the mask some time before it is announced, the more so in a large process. */
#define FORK_GRACE (2 * USEC_PER_SEC)

typedef struct Provenance Provenance;

struct Provenance {
        unsigned n_refs;
        bool doubtful; /* Descent did not settle the original, so it is a guess. */
        bool alike;    /* A cpuset hides whether the thread has this one or `earlier`, which has the same original. */
        PackedSet *original; /* What the thread would have asked the kernel for without numatune. */
        PackedSet *given;    /* NULL once it has its original again. */
        usec_t since;
        Provenance *earlier;
};

/* Copies the sets of `values`, and takes a reference to its `earlier`. */
int provenance_new(const Provenance *values, Provenance **ret);
Provenance *provenance_ref(Provenance *provenance);
Provenance *provenance_unref(Provenance *provenance);
DEFINE_CLEANUP(Provenance *, provenance_unref)

/* Replaces the reference in *field with one to `provenance`, which may be NULL. */
void provenance_assign(Provenance **field, Provenance *provenance);
/* Puts `values` in front of *field. `*shared` lets threads with the same history share the result. */
int provenance_push(Provenance **field, Provenance values, Provenance **shared);
/* Cuts off what no fork can still be carrying. Returns whether anything went. */
bool provenance_expire(Provenance **field, usec_t time);

/* The mask that the kernel was last asked for. */
static inline const PackedSet *provenance_request(const Provenance *provenance) {
        return provenance->given ?: provenance->original;
}
