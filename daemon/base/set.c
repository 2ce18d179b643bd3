/* SPDX-License-Identifier: MIT */
#include "base/set.h"
#include "base/text.h"

struct PackedSet {
        size_t n_words; /* the last of them is not zero */
        uint64_t words[];
};

static int next_bit(const uint64_t *words, size_t n_words, int after) {
        size_t id = (size_t) after + 1;

        for (size_t i = id / 64; i < n_words; i++) {
                uint64_t word = i == id / 64 ? words[i] & UINT64_MAX << (id % 64) : words[i];

                if (word)
                        return (int) i * 64 + __builtin_ctzll(word);
        }
        return -1;
}

static size_t used_words(const Set *set) {
        size_t n = SET_WORDS;

        while (n > 0 && set->words[n - 1] == 0)
                n--;
        return n;
}

int set_next(const Set *set, int after) {
        return next_bit(set->words, SET_WORDS, after);
}

int set_first(Set set) {
        return set_next(&set, -1);
}

int set_last(Set set) {
        size_t n = used_words(&set);

        return n == 0 ? -1 : (int) n * 64 - 1 - __builtin_clzll(set.words[n - 1]);
}

Set set_of(int id) {
        Set set = {};

        set_add(&set, id);
        return set;
}

Set set_range(int first, int last) {
        Set set = {};

        for (int id = first; id <= last; id++)
                set_add(&set, id);
        return set;
}

Set set_and(Set a, Set b) {
        for (size_t i = 0; i < SET_WORDS; i++)
                a.words[i] &= b.words[i];
        return a;
}

Set set_or(Set a, Set b) {
        for (size_t i = 0; i < SET_WORDS; i++)
                a.words[i] |= b.words[i];
        return a;
}

Set set_minus(Set a, Set b) {
        for (size_t i = 0; i < SET_WORDS; i++)
                a.words[i] &= ~b.words[i];
        return a;
}

int set_count(Set set) {
        int n = 0;

        for (size_t i = 0; i < SET_WORDS; i++)
                if (set.words[i])
                        n += __builtin_popcountll(set.words[i]);
        return n;
}

bool set_empty(Set set) {
        return set_next(&set, -1) < 0;
}

bool set_equal(Set a, Set b) {
        return memcmp(&a, &b, sizeof(a)) == 0;
}

bool set_within(Set part, Set whole) {
        return set_empty(set_minus(part, whole));
}

bool set_overlaps(Set a, Set b) {
        return !set_empty(set_and(a, b));
}

static int parse_id(const char **p) {
        int id = 0;

        if (!is_digit(**p))
                return -EINVAL;
        for (; is_digit(**p); (*p)++) {
                id = id * 10 + (**p - '0');
                if (id >= SET_SIZE)
                        return -ERANGE;
        }
        return id;
}

int set_parse_list(const char *text, Set *ret) {
        Set set = {};

        for (const char *p = text; *p;) {
                int first = parse_id(&p), last = first;

                if (first >= 0 && *p == '-') {
                        p++;
                        last = parse_id(&p);
                }
                if (last < 0)
                        return last;
                if (last < first || (*p && (*p++ != ',' || !*p)))
                        return -EINVAL;
                for (int id = first; id <= last; id++)
                        set_add(&set, id);
        }
        *ret = set;
        return 0;
}

int set_parse_mask(const char *text, Set *ret) {
        Set set = {};
        int bit = 0, digits = 0;

        for (size_t i = strlen(text); i-- > 0;) {
                if (text[i] == ',' && digits > 0) {
                        /* A short group stands for a whole one. */
                        bit = DIV_ROUND_UP(bit, 32) * 32;
                        digits = 0;
                        continue;
                }
                if (!isxdigit((unsigned char) text[i]))
                        return -EINVAL;

                uint64_t value = is_digit(text[i]) ? text[i] - '0' : tolower((unsigned char) text[i]) - 'a' + 10;
                if (bit < SET_SIZE) {
                        set.words[bit / 64] |= value << (bit % 64);
                        bit += 4;
                } else if (value != 0)
                        return -ERANGE;
                digits++;
        }
        if (digits == 0)
                return -EINVAL;
        *ret = set;
        return 0;
}

char *set_format_list(Set set, char buffer[static SET_TEXT_MAX]) {
        char *end = buffer;

        *end = '\0';
        for (int first = set_next(&set, -1), last; first >= 0; first = set_next(&set, last)) {
                for (last = first; set_has(&set, last + 1);)
                        last++;
                end += snprintf(end, sizeof(",8191"), "%s%d", end == buffer ? "" : ",", first % SET_SIZE);
                if (last > first)
                        end += snprintf(end, sizeof("-8191"), "-%d", last % SET_SIZE);
        }
        return buffer;
}

char *set_format_mask(Set set, char buffer[static SET_TEXT_MAX]) {
        char *end = buffer;

        for (int group = MAX(set_last(set), 0) / 32; group >= 0; group--)
                end += snprintf(end, sizeof("ffffffff,"), "%08x%s",
                                (uint32_t) (set.words[group / 2] >> (group % 2 * 32)), group > 0 ? "," : "");
        return buffer;
}

static int store_words(PackedSet **field, const uint64_t *words, size_t n_words) {
        PackedSet *packed = malloc(sizeof(PackedSet) + n_words * sizeof(uint64_t));

        if (!packed)
                return -ENOMEM;
        packed->n_words = n_words;
        memcpy(packed->words, words, n_words * sizeof(uint64_t));
        free(*field);
        *field = packed;
        return 0;
}

int packed_store(PackedSet **field, Set set) {
        return store_words(field, set.words, used_words(&set));
}

int packed_copy(PackedSet **field, const PackedSet *source) {
        if (source)
                return store_words(field, source->words, source->n_words);
        free(TAKE_PTR(*field));
        return 0;
}

static size_t packed_words(const PackedSet *packed) {
        return packed ? packed->n_words : 0;
}

Set unpack(const PackedSet *packed) {
        Set set = {};

        if (packed)
                memcpy(set.words, packed->words, packed->n_words * sizeof(uint64_t));
        return set;
}

bool packed_equal(const PackedSet *a, const PackedSet *b) {
        size_t n = packed_words(a);

        return n == packed_words(b) && (n == 0 || memcmp(a->words, b->words, n * sizeof(uint64_t)) == 0);
}

bool packed_is(const PackedSet *packed, const Set *set) {
        size_t n = packed_words(packed);

        return n == used_words(set) && (n == 0 || memcmp(packed->words, set->words, n * sizeof(uint64_t)) == 0);
}

bool packed_has(const PackedSet *packed, int id) {
        return packed && id >= 0 && (size_t) id / 64 < packed->n_words && (packed->words[id / 64] >> (id % 64) & 1);
}

bool packed_within(const PackedSet *packed, const Set *whole) {
        for (size_t i = 0; i < packed_words(packed); i++)
                if (packed->words[i] & ~whole->words[i])
                        return false;
        return packed_words(packed) > 0;
}

int packed_next(const PackedSet *packed, int after) {
        return packed ? next_bit(packed->words, packed->n_words, after) : -1;
}

int packed_single(const PackedSet *packed) {
        int first = packed_next(packed, -1);

        return first >= 0 && packed_next(packed, first) < 0 ? first : -1;
}
