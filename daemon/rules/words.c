/* SPDX-License-Identifier: MIT */
#include "rules/words.h"

/* Without a blank before it, the sign may belong to a path, or be meant as a separator ("0;2"). */
static bool starts_comment(const char *line, const char *p, bool in_path) {
        const char *next = p + 1 + strspn(p + 1, WHITESPACE);

        if (p == line || is_blank(p[-1]))
                return true;
        if (in_path)
                return false;
        return *p == '#' || !*next || (next > p + 1 && !is_digit(*next));
}

void cut_comment(char *line) {
        bool in_path = false;

        for (char *p = line; *p; p++) {
                char *closing =
                        (*p == '"' || *p == '\'') && (p == line || strchr(" \t=:[", p[-1])) ? strchr(p + 1, *p) : NULL;

                if (closing)
                        p = closing;
                else if (*p == '/')
                        in_path = true;
                else if ((*p == '#' || *p == ';') && starts_comment(line, p, in_path)) {
                        *p = '\0';
                        return;
                }
        }
}

char *unquote(char *text) {
        char *closing;

        text = strip(text);
        if (text[0] != '"' && text[0] != '\'')
                return text;
        closing = strchr(text + 1, text[0]);
        if (!closing)
                return NULL;
        if (closing[1])
                return text;
        *closing = '\0';
        return strip(text + 1);
}

int split_words(const char *text, Strings *ret, Reason *why) {
        _cleanup_free_ char *word = malloc(strlen(text) + 1);

        if (!word)
                return -ENOMEM;
        for (const char *p = text; *(p += strspn(p, WHITESPACE));) {
                char *end = word, quote = 0;

                for (; *p && (quote || !is_blank(*p)); p++)
                        if (quote ? *p == quote : *p == '"' || *p == '\'')
                                quote = (char) (quote ? '\0' : *p);
                        else if (!quote && p[0] == '\\' && p[1])
                                *end++ = *++p;
                        else
                                *end++ = *p;
                if (quote)
                        return reason_invalid(why, "expected a closing quote");
                *end = '\0';
                if (strings_add(ret, word) < 0)
                        return -ENOMEM;
        }
        return 0;
}
