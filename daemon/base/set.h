/* SPDX-License-Identifier: MIT */
/* Sets of CPUs or nodes.
 *
 * A Set is a plain value, as large as the largest kernel's CPU mask, so that set algebra neither
 * allocates nor fails. What is kept for each interrupt or thread is a PackedSet, which takes only
 * the room that it needs. */
#pragma once

#include "base/macro.h"

#define SET_SIZE 8192
#define SET_WORDS (SET_SIZE / 64)
#define SET_TEXT_MAX (SET_SIZE * 4)

typedef struct Set {
        uint64_t words[SET_WORDS];
} Set;

typedef struct PackedSet PackedSet;

#define SET_FOREACH(id, set) for (int id = set_next((set), -1); id >= 0; id = set_next((set), id))

static inline bool set_has(const Set *set, int id) {
        return id >= 0 && id < SET_SIZE && (set->words[id / 64] >> (id % 64) & 1);
}

static inline void set_add(Set *set, int id) {
        if (id >= 0 && id < SET_SIZE)
                set->words[id / 64] |= UINT64_C(1) << (id % 64);
}

/* These three return -1 where there is no such member. */
int set_next(const Set *set, int after);
int set_first(Set set);
int set_last(Set set);

Set set_of(int id);
Set set_range(int first, int last);
Set set_and(Set a, Set b);
Set set_or(Set a, Set b);
Set set_minus(Set a, Set b);

int set_count(Set set);
bool set_empty(Set set);
bool set_equal(Set a, Set b);
bool set_within(Set part, Set whole);
bool set_overlaps(Set a, Set b);

/* The kernel's two formats: "0-3,8" and "1,000000ff". */
int set_parse_list(const char *text, Set *ret);
int set_parse_mask(const char *text, Set *ret);
char *set_format_list(Set set, char buffer[static SET_TEXT_MAX]);
char *set_format_mask(Set set, char buffer[static SET_TEXT_MAX]);
#define SET_LIST(set) set_format_list((set), (char[SET_TEXT_MAX]){})
#define SET_MASK(set) set_format_mask((set), (char[SET_TEXT_MAX]){})

/* A NULL PackedSet is empty. Release one with free(). */
int packed_store(PackedSet **field, Set set);
int packed_copy(PackedSet **field, const PackedSet *source);
Set unpack(const PackedSet *packed);
bool packed_equal(const PackedSet *a, const PackedSet *b);
bool packed_is(const PackedSet *packed, const Set *set);
bool packed_has(const PackedSet *packed, int id);
/* False for an empty set. */
bool packed_within(const PackedSet *packed, const Set *whole);
int packed_next(const PackedSet *packed, int after);
static inline bool packed_empty(const PackedSet *packed) {
        return packed_next(packed, -1) < 0;
}
/* The member of a set of one, else -1. */
int packed_single(const PackedSet *packed);
