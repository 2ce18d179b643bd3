/* SPDX-License-Identifier: MIT */
/* inih finds the keys and values. It is fed by a reader of ours, because its limits are fixed when it is built: it
 * reports no header, cuts a line at 200 bytes, takes an indented line to continue the last, and knows no quotes. So
 * the reader deals with headers, comments and indentation, and holds back the end of a value that inih would cut. */

#include <ini.h>

#include "rules/builder.h"
#include "rules/limits.h"
#include "rules/parser.h"
#include "rules/words.h"

typedef struct Parser {
        RuleSet *set;
        const IdSpaces *spaces;
        RuleOrigin origin; /* of the current line */
        bool in_section;
        RuleBuilder builder;   /* its rule is NULL outside a usable section */
        char *rest;            /* of the file */
        const char *unclaimed; /* The line that was handed to inih. It is NULL once inih has reported a value. */
        const char *held_back; /* The end of that line, which inih was not given. */
        int error;
} Parser;

/* `subject` is the line as it was typed. `key` is NULL for one that sets no key. */
static int complain(Parser *parser, const char *subject, const char *key, const char *problem) {
        Rule *rule = parser->builder.rule;

        if (rule)
                rule->broken = true;
        return mistakes_add_for_key(&parser->set->mistakes, !rule || rule->kind != RULE_SERVICE, parser->origin.file,
                                    parser->origin.line, key, "%.120s%s: %s", subject,
                                    strlen(subject) > 120 ? "..." : "", problem);
}

/* The rule that a section of this kind and name would add to. Each [device] section is a rule of its own. */
static Rule *find_rule(const RuleSet *set, RuleKind kind, const char *name) {
        if (kind == RULE_SERVICE)
                FOREACH(rule, set->services)
                        if (streq((*rule)->name, name))
                                return *rule;
        return kind == RULE_DAEMON ? set->daemon : NULL;
}

static int open_rule(Parser *parser, RuleKind kind, const char *name, Reason *why) {
        _cleanup_(rule_unrefp) Rule *rule = NULL;
        RuleSet *set = parser->set;
        int r;

        parser->builder.rule = find_rule(set, kind, name);
        if (parser->builder.rule)
                return 0;
        if (set->devices.n + set->services.n >= RULES_MAX) {
                parser->rest = NULL;
                return mistakes_add(&set->mistakes, true, parser->origin.file, parser->origin.line,
                                    "more rules than the limit of %d; the rest of the file is not read", RULES_MAX);
        }

        r = rule_new(kind, name, &parser->origin, &rule, why);
        if (r < 0)
                return r;
        if (kind == RULE_DAEMON)
                set->daemon = rule;
        else if (vector_append(kind == RULE_DEVICE ? &set->devices : &set->services, rule) < 0)
                return -ENOMEM;
        parser->builder.rule = TAKE_PTR(rule);
        return 0;
}

static int open_service(Parser *parser, const char *name, Reason *why) {
        int r;

        /* Opened first, so that a long name spoils only this rule. */
        r = open_rule(parser, RULE_SERVICE, name, why);
        if (r < 0)
                return r;
        if (strlen(name) > RULE_NAME_MAX)
                return reason_invalid(why, "the name is longer than the limit of %d bytes", RULE_NAME_MAX);
        return 0;
}

static int open_section(Parser *parser, char *header, Reason *why) {
        const char *kind, *name;
        char *inside;

        if (!endswith(header, "]"))
                return reason_invalid(why, "expected ] at the end of the line");
        header[strlen(header) - 1] = '\0';

        inside = unquote(header + 1);
        kind = strsep(&inside, " \t");
        name = inside ? unquote(inside) : "";
        if (!kind || !name)
                return reason_invalid(why, "expected a closing quote");

        if (strcaseeq(kind, "daemon") && inside)
                return reason_invalid(why, "expected [daemon], with no name");
        if (strcaseeq(kind, "daemon"))
                return open_rule(parser, RULE_DAEMON, name, why);
        if (strcaseeq(kind, "device") && !isempty(name))
                return open_rule(parser, RULE_DEVICE, name, why);
        if (strcaseeq(kind, "service") && !isempty(name))
                return open_service(parser, name, why);
        return reason_invalid(why, "expected [daemon], [device SELECTOR] or [service NAME]");
}

static int read_header(Parser *parser, char *header) {
        char typed[128];
        Reason why;
        int r;

        FORMAT(typed, "%s", header);
        parser->in_section = true;
        parser->builder = (RuleBuilder){ .spaces = parser->spaces };
        r = open_section(parser, header, &why);
        return r == -EINVAL ? complain(parser, typed, NULL, why.text) : r;
}

/* Names a known key in its usual spelling, and another as it was typed. In "cores 4", the key is the first word. */
static int complain_of_key(Parser *parser, const char *subject, const char *name, const char *problem) {
        char word[128];
        Key key = key_find(FORMAT(word, "%.*s", (int) strcspn(name, WHITESPACE), name));

        return complain(parser, subject, key < N_KEYS ? key_to_string(key) : word[0] ? word : NULL, problem);
}

static int read_assignment(Parser *parser, const char *key, char *value) {
        const Rule *rule = parser->builder.rule;
        char typed[160];
        Reason why;
        int r;

        FORMAT(typed, "%s%s%s", key, value ? " = " : "", value ? strip(value) : "");
        if (!parser->in_section)
                return complain_of_key(parser, typed, key, "expected a section header first, such as [daemon]");
        /* Finding words for a mistake takes time, and these would neither be shown nor change anything. */
        if (!rule || (rule->broken && parser->set->mistakes.n > MISTAKES_MAX))
                return 0;
        if (!value && key_find(key) == N_KEYS && strpbrk(key, WHITESPACE))
                return complain_of_key(parser, typed, key, "expected KEY = VALUE");
        if (value && !(value = unquote(value)))
                return complain_of_key(parser, typed, key, "expected a closing quote");

        parser->builder.origin = parser->origin;
        r = rule_assign(&parser->builder, key, value, &why);
        return r == -EINVAL ? complain_of_key(parser, typed, key, why.text) : r;
}

static int on_assignment(void *userdata, const char *section, const char *key, const char *value) {
        Parser *parser = userdata;
        char *whole;

        /* Some builds of inih also report a key that stands alone. */
        if (!value)
                return 1;
        parser->unclaimed = NULL;
        if (asprintf(&whole, "%s%s", value, parser->held_back) < 0) {
                parser->error = -ENOMEM;
                return 0;
        }
        parser->error = read_assignment(parser, key, whole);
        free(whole);
        return 1;
}

/* How much of the line inih would leave as it is. It cuts at a semicolon after a blank, and strips the end. */
static size_t safe_length(const char *line, size_t room) {
        size_t length = 0;

        while (length < room && line[length] && !(is_blank(line[length]) && line[length + 1] == ';'))
                length++;
        while (length > 0 && is_blank(line[length - 1]))
                length--;
        return length;
}

static char *next_line(char *buffer, int size, void *userdata) {
        Parser *parser = userdata;

        if (parser->unclaimed)
                parser->error = read_assignment(parser, TAKE_PTR(parser->unclaimed), NULL);

        while (parser->rest && parser->error >= 0) {
                char *line = strsep(&parser->rest, "\n");

                parser->origin.line++;
                cut_comment(line);
                line = strip(line);
                if (line[0] == '[')
                        parser->error = read_header(parser, line);
                else if (line[0]) {
                        size_t length = safe_length(line, size - sizeof("\r\n"));

                        parser->unclaimed = line;
                        parser->held_back = line + length;
                        return text_format(buffer, size, "%.*s\n", (int) length, line);
                }
        }
        return NULL;
}

int parse_rule_file(RuleSet *set, const char *path, char *text, const IdSpaces *spaces) {
        Parser parser = { .set = set, .spaces = spaces, .origin.file = path, .rest = text };

        if (strings_add(&set->files, path) < 0)
                return -ENOMEM;
        if (ini_parse_stream(next_line, &parser, on_assignment, &parser) == -2)
                return -ENOMEM;
        return parser.error;
}
