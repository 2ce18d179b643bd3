/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "base/text.h"
#include "base/vector.h"

void *vector_make_room(void *items, size_t *n, size_t *allocated, size_t size, size_t index) {
        char *base;

        assert(index <= *n && *n <= *allocated);

        memcpy(&base, items, sizeof(base));
        if (*n == *allocated) {
                size_t wanted = *n + *n / 2 + 2;

                base = reallocarray(base, wanted, size);
                if (!base)
                        return NULL;
                memcpy(items, &base, sizeof(base));
                *allocated = wanted;
        }

        memmove(base + (index + 1) * size, base + index * size, (*n - index) * size);
        (*n)++;
        return memset(base + index * size, 0, size);
}

void vector_close_gap(void *items, size_t *n, size_t size, size_t index) {
        char *gap = (char *) items + index * size;

        assert(index < *n);
        memmove(gap, gap + size, (--*n - index) * size);
}

size_t vector_bisect(const void *items, size_t n, size_t size, const void *key,
                     int (*compare)(const void *key, const void *item)) {
        size_t low = 0, high = n;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (compare(key, (const char *) items + middle * size) > 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

static int strings_take(Strings *strings, char *text) {
        char **slot = text ? vector_push(strings) : NULL;

        if (!slot) {
                free(text);
                return -ENOMEM;
        }
        *slot = text;
        return 0;
}

int strings_add(Strings *strings, const char *text) {
        return strings_take(strings, strdup(text));
}

int strings_add_unique(Strings *strings, const char *text) {
        return strings_contain(strings, text) ? 0 : strings_add(strings, text);
}

int strings_addf(Strings *strings, const char *format, ...) {
        va_list arguments;
        char *text;
        int r;

        va_start(arguments, format);
        r = vasprintf(&text, format, arguments);
        va_end(arguments);
        return r < 0 ? -ENOMEM : strings_take(strings, text);
}

bool strings_contain(const Strings *strings, const char *text) {
        FOREACH(item, *strings)
                if (streq(*item, text))
                        return true;
        return false;
}

static int compare_strings(const void *a, const void *b) {
        return strcmp(*(const char *const *) a, *(const char *const *) b);
}

void strings_sort(Strings *strings) {
        vector_sort(strings, compare_strings);
}

bool strings_search(const Strings *strings, const char *text) {
        return vector_find(strings, &text, compare_strings);
}

void strings_done(Strings *strings) {
        FOREACH(item, *strings)
                free(*item);
        vector_done(strings);
}
