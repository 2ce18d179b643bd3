/* SPDX-License-Identifier: MIT */
#include <math.h>

#include "base/text.h"
#include "figure.h"

#define MAGNITUDE_MAX 1e100

typedef enum Quantity {
        QUANTITY_COUNT,
        QUANTITY_BYTES,
        QUANTITY_TIME,
} Quantity;

typedef struct KnownUnit {
        const char *name;
        Quantity quantity;
        double factor;
} KnownUnit;

/* wrk's KB has 1,024 bytes. */
static const KnownUnit known_units[] = {
        { "", QUANTITY_COUNT, 1 },         { "k", QUANTITY_COUNT, 1e3 },      { "K", QUANTITY_COUNT, 1e3 },
        { "M", QUANTITY_COUNT, 1e6 },      { "G", QUANTITY_COUNT, 1e9 },      { "B", QUANTITY_BYTES, 1 },
        { "KB", QUANTITY_BYTES, 0x1p10 },  { "MB", QUANTITY_BYTES, 0x1p20 },  { "GB", QUANTITY_BYTES, 0x1p30 },
        { "KiB", QUANTITY_BYTES, 0x1p10 }, { "MiB", QUANTITY_BYTES, 0x1p20 }, { "GiB", QUANTITY_BYTES, 0x1p30 },
        { "ns", QUANTITY_TIME, 1e-9 },     { "us", QUANTITY_TIME, 1e-6 },     { "µs", QUANTITY_TIME, 1e-6 },
        { "ms", QUANTITY_TIME, 1e-3 },     { "s", QUANTITY_TIME, 1 },         { "m", QUANTITY_TIME, 60 },
};

/* Colours have numbers in them, and a NUL would hide the rest. */
static void blank_controls(char *text, size_t size) {
        for (char *p = text; p < text + size; p++) {
                size_t length = p[0] == '\033' && p[1] == '[' ? 2 + strspn(p + 2, DIGITS ";:?") : 0;

                if (length > 0)
                        memset(p, ' ', length + (p[length] != '\0'));
                else if (*p == '\0' || *p == '\t')
                        *p = ' ';
        }
}

static size_t letter_length(const char *p) {
        return isalpha((unsigned char) *p) || *p == '_' ? 1 : startswith(p, "µ") ? strlen("µ") : 0;
}

/* A word takes in the dots before digits, so that an address or a version is one word, and no number. */
static const char *skip_word(const char *p) {
        for (;;) {
                size_t length = is_digit(*p) || (*p == '.' && is_digit(p[1])) ? 1 : letter_length(p);

                if (length == 0)
                        return p;
                p += length;
        }
}

/* Commas are part of a number only between groups of three, as in "1,234,567". Others separate numbers. */
static const char *skip_integer(const char *text, const char *start) {
        const char *first_end = start + strspn(start, DIGITS), *p = first_end;

        if (p == start || p > start + 3 || *start == '0' || (start > text && start[-1] == ','))
                return first_end;
        while (*p == ',' && strspn(p + 1, DIGITS) == 3)
                p += 4;
        return *p == ',' && is_digit(p[1]) ? first_end : p;
}

static const char *skip_number(const char *text, const char *start) {
        const char *p = skip_integer(text, start), *exponent;

        if (*p == '.' && is_digit(p[1]))
                p += 1 + strspn(p + 1, DIGITS);
        if (p == start || (*p != 'e' && *p != 'E'))
                return p;
        exponent = p + 1 + (p[1] == '+' || p[1] == '-');
        return is_digit(*exponent) ? exponent + strspn(exponent, DIGITS) : p;
}

static bool is_unit(const char *p, const char *end) {
        while (p < end && letter_length(p) > 0)
                p += letter_length(p);
        return p == end;
}

static bool is_no_number(const char *p, const char *end) {
        return end - p == 3 && (strncasecmp(p, "nan", 3) == 0 || strncasecmp(p, "inf", 3) == 0);
}

typedef struct Token {
        const char *start, *unit, *end; /* Without the sign. For "nan" and "inf", `unit` is `start`. */
} Token;

static Token find_last_number(const char *text) {
        Token last = {};

        for (const char *p = text; *p;) {
                /* The last of a row of dots, as in "done...5", is no decimal point. */
                bool is_leader = *p == '.' && p > text && p[-1] == '.';
                const char *unit = is_leader ? p : skip_number(text, p), *end = is_leader ? p : skip_word(unit);

                if (unit > p ? is_unit(unit, end) : is_no_number(p, end))
                        last = (Token){ p, unit, end };
                p = MAX(end, p + 1);
        }
        return last;
}

/* In "0.0-10.0" and "run-3", the dash is no sign. */
static bool is_negative(const char *text, const char *start) {
        return start > text && start[-1] == '-' &&
               (start - 1 == text || !(isalnum((unsigned char) start[-2]) || start[-2] == '-'));
}

static double parse_value(const char *text, const Token *token) {
        char digits[512];
        size_t n = 0;

        if (token->unit == token->start || (size_t) (token->unit - token->start) >= sizeof(digits))
                return NAN;
        for (const char *p = token->start; p < token->unit; p++)
                if (*p != ',')
                        digits[n++] = *p;
        digits[n] = '\0';
        return (is_negative(text, token->start) ? -1 : 1) * strtod(digits, NULL);
}

static void copy_line(const char *text, const Token *token, Figure *figure) {
        const char *start = token->start;

        while (start > text && !strchr("\r\n", start[-1]) && (size_t) (token->end - start) < sizeof(figure->line) / 2)
                start--;
        start += strspn(start, " ");
        strip(FORMAT(figure->line, "%.*s", (int) MIN(strcspn(start, "\r\n"), sizeof(figure->line)), start));
}

int figure_find(char *text, size_t size, Figure *ret) {
        Token token;

        blank_controls(text, size);
        token = find_last_number(text);
        if (!token.start)
                return -ENODATA;

        ret->value = parse_value(text, &token);
        FORMAT(ret->unit, "%.*s", (int) (token.end - token.unit), token.unit);
        copy_line(text, &token, ret);
        return fabs(ret->value) <= MAGNITUDE_MAX ? 0 : -ERANGE;
}

static const KnownUnit *find_unit(const char *name) {
        FOREACH_ARRAY(unit, known_units)
                if (streq(unit->name, name))
                        return unit;
        return NULL;
}

int figure_convert(Figure *figure, const char *unit) {
        const KnownUnit *from = find_unit(figure->unit), *to = find_unit(unit);

        if (streq(figure->unit, unit))
                return 0;
        if (!from || !to || from->quantity != to->quantity)
                return -EINVAL;
        figure->value *= from->factor / to->factor;
        FORMAT(figure->unit, "%s", unit);
        return 0;
}
