/* SPDX-License-Identifier: MIT */
#include "rule-text.h"
#include "base/text.h"
#include "rules/key.h"

/* Without quotes, a comment sign would cut the text short. */
static const char *quote_for(const char *text) {
        return !strpbrk(text, "#;\"'") ? "" : strchr(text, '"') ? "'" : "\"";
}

/* Whatever a rule file or a terminal would read otherwise becomes a wildcard. */
static char *as_pattern(char *name) {
        for (char *p = name; *p; p++)
                if (!isalnum((unsigned char) *p) && !strchr("-_.:+@", *p))
                        *p = '?';
        return name;
}

int rule_text_begin(Strings *lines, const char *name, const char *program) {
        char pattern[64];
        int r;

        if (!isempty(program))
                name = as_pattern(FORMAT(pattern, "%s", program));
        r = strings_addf(lines, "[service %s%s%s]", quote_for(name), ESCAPE(name), quote_for(name));
        return r < 0 || isempty(program) ? r : rule_text_add(lines, key_to_string(KEY_PROCESS), name);
}

int rule_text_add(Strings *lines, const char *key, const char *value) {
        size_t size = 4 * strlen(value) + 8;
        _cleanup_free_ char *escaped = malloc(size);

        if (!escaped)
                return -ENOMEM;
        return strings_addf(lines, "%s = %s%s%s", key, quote_for(value), text_escape(value, escaped, size),
                            quote_for(value));
}
