/* SPDX-License-Identifier: MIT */
/* Growable arrays. A zeroed one is empty; growing one invalidates pointers into it. */
#pragma once

#include "base/macro.h"

#define VECTOR(type)                 \
        struct {                     \
                type *items;         \
                size_t n, allocated; \
        }

#define FOREACH(item, vector) \
        for (typeof((vector).items[0]) *item = (vector).items; item && item < (vector).items + (vector).n; item++)

/* Both return the new, zeroed element, or NULL without memory. */
#define vector_insert(vector, index)                                                                      \
        ((typeof((vector)->items)) vector_make_room(&(vector)->items, &(vector)->n, &(vector)->allocated, \
                                                    sizeof(typeof(*(vector)->items)), (index)))
#define vector_push(vector) vector_insert(vector, (vector)->n)

#define vector_append(vector, value)                                 \
        ({                                                           \
                typeof((vector)->items) slot_ = vector_push(vector); \
                if (slot_)                                           \
                        *slot_ = (value);                            \
                slot_ ? 0 : -ENOMEM;                                 \
        })

#define vector_remove(vector, index) \
        vector_close_gap((vector)->items, &(vector)->n, sizeof(typeof(*(vector)->items)), (index))

#define vector_sort(vector, compare) \
        ((vector)->n > 1 ? qsort((vector)->items, (vector)->n, sizeof(typeof(*(vector)->items)), (compare)) : (void) 0)

/* In a sorted vector: the index of the first element that is not below `key`. */
#define vector_bound(vector, key, compare) \
        vector_bisect((vector)->items, (vector)->n, sizeof(typeof(*(vector)->items)), (key), (compare))

#define vector_find(vector, key, compare)                                                                       \
        ((typeof((vector)->items[0]) *) ((vector)->n > 0 ? bsearch((key), (vector)->items, (vector)->n,         \
                                                                   sizeof(typeof(*(vector)->items)), (compare)) \
                                                         : NULL))

#define vector_done(vector) (free((vector)->items), (void) memset((vector), 0, sizeof(*(vector))))

void *vector_make_room(void *items, size_t *n, size_t *allocated, size_t size, size_t index);
void vector_close_gap(void *items, size_t *n, size_t size, size_t index);
size_t vector_bisect(const void *items, size_t n, size_t size, const void *key,
                     int (*compare)(const void *key, const void *item));

/* A vector that owns its strings. */
typedef VECTOR(char *) Strings;

int strings_add(Strings *strings, const char *text);
int strings_add_unique(Strings *strings, const char *text);
int strings_addf(Strings *strings, const char *format, ...) _printf_(2, 3);
bool strings_contain(const Strings *strings, const char *text);
void strings_sort(Strings *strings);
/* In a list that strings_sort() has sorted. */
bool strings_search(const Strings *strings, const char *text);
void strings_done(Strings *strings);
