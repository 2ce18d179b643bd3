/* SPDX-License-Identifier: MIT */
/* inih splits keys from values. Everything in which its defaults would cut or misread a line (length,
 * indentation, comments, headers) is settled by our reader before inih sees it. */

#include <ini.h>

#include "rules/limits.h"
#include "rules/rules.h"
#include "rules/selector.h"

typedef struct Reader {
        Rules *rules;
        RuleWriter writer; /* its rule is NULL outside a usable section */
        bool in_section;
        char *rest; /* of the file */
        char *line; /* the one that inih has, until it is handled */
        int error;
} Reader;

static int complain(Reader *reader, const char *subject, const char *problem) {
        Rule *rule = reader->writer.rule;

        if (rule)
                rule->broken = true;
        return mistakes_add(&reader->rules->mistakes, !rule || rule->kind != RULE_SERVICE, reader->writer.file,
                            reader->writer.line, "%.120s%s: %s", subject, strlen(subject) > 120 ? "..." : "", problem);
}

static int open_rule(Reader *reader, RuleKind kind, const char *name) {
        Rules *rules = reader->rules;
        RuleList *list = kind == RULE_DEVICE ? &rules->devices : &rules->services;
        _cleanup_(rule_freep) Rule *rule = NULL;

        if (kind == RULE_DAEMON && rules->daemon) {
                reader->writer.rule = rules->daemon;
                return 0;
        }
        if (kind == RULE_SERVICE)
                FOREACH(known, *list)
                        if (streq((*known)->name, name)) {
                                reader->writer.rule = *known;
                                return 0;
                        }
        if (rules->devices.n + rules->services.n >= RULES_MAX) {
                reader->rest = NULL;
                return mistakes_add(&rules->mistakes, true, reader->writer.file, reader->writer.line,
                                    "more rules than the limit of %d", RULES_MAX);
        }

        rule = rule_new(kind, name, reader->writer.file, reader->writer.line);
        if (!rule || (kind != RULE_DAEMON && vector_append(list, rule) < 0))
                return -ENOMEM;
        if (kind == RULE_DAEMON)
                rules->daemon = rule;
        reader->writer.rule = TAKE_PTR(rule);
        return 0;
}

static int read_header(Reader *reader, char *line) {
        char typed[128], *inside, *name;
        const char *kind;
        Reason why;
        int r;

        FORMAT(typed, "%s", line);
        reader->in_section = true;
        reader->writer = (RuleWriter){ .topology = reader->writer.topology,
                                       .file = reader->writer.file,
                                       .line = reader->writer.line };
        if (!endswith(line, "]"))
                return complain(reader, typed, "expected ] at the end of the line");
        line[strlen(line) - 1] = '\0';

        inside = unquote(line + 1);
        kind = inside ? strsep(&inside, " \t") : NULL;
        name = inside ? unquote(inside) : line + strlen(line);
        if (!kind || !name)
                return complain(reader, typed, "expected a closing quote");

        if (strcaseeq(kind, "daemon"))
                return inside ? complain(reader, typed, "expected [daemon], with no name")
                              : open_rule(reader, RULE_DAEMON, "");
        if (!inside || isempty(name) || (!strcaseeq(kind, "device") && !strcaseeq(kind, "service")))
                return complain(reader, typed, "expected [daemon], [device SELECTOR] or [service NAME]");
        if (strcaseeq(kind, "service")) {
                r = open_rule(reader, RULE_SERVICE, name);
                return r < 0 || strlen(name) <= RULE_NAME_MAX
                               ? r
                               : complain(reader, typed, "the name is longer than the limit of 255 bytes");
        }

        r = selectors_check(name, &why);
        if (r == -EINVAL)
                return complain(reader, typed, why.text);
        return r < 0 ? r : open_rule(reader, RULE_DEVICE, name);
}

static int read_assignment(Reader *reader, const char *key, char *value) {
        char typed[160];
        Reason why;
        int r;

        FORMAT(typed, "%s%s%s", key, value ? " = " : "", value ? strip(value) : "");
        if (!reader->in_section)
                return complain(reader, typed, "expected a section header first, such as [daemon]");
        /* Finding words for a mistake takes time, and these would neither be shown nor change anything. */
        if (!reader->writer.rule || (reader->writer.rule->broken && reader->rules->mistakes.n > MISTAKES_MAX))
                return 0;
        if (!value && key_find(key) == N_KEYS && strpbrk(key, WHITESPACE))
                return complain(reader, typed, "expected KEY = VALUE");
        if (value && !(value = unquote(value)))
                return complain(reader, typed, "expected a closing quote");

        r = rule_assign(&reader->writer, key, value, &why);
        return r == -EINVAL ? complain(reader, typed, why.text) : r;
}

static int on_assignment(void *userdata, const char *section, const char *key, const char *cut_value) {
        Reader *reader = userdata;
        char *line = TAKE_PTR(reader->line), *separator = line ? strpbrk(line, "=:") : NULL;

        if (line)
                reader->error = read_assignment(reader, key, separator ? separator + 1 : NULL);
        return 1;
}

/* Hands inih as much of the next assignment as fits. The value is taken from the whole line. */
static char *next_line(char *buffer, int size, void *userdata) {
        Reader *reader = userdata;

        /* inih passes over a key that stands alone. */
        if (reader->line)
                reader->error = read_assignment(reader, TAKE_PTR(reader->line), NULL);

        while (reader->rest && reader->error >= 0) {
                char *line = strsep(&reader->rest, "\n");

                reader->writer.line++;
                cut_comment(line);
                line = strip(line);
                if (line[0] == '[')
                        reader->error = read_header(reader, line);
                else if (line[0]) {
                        reader->line = line;
                        return text_format(buffer, size, "%.*s\n", size - 3, line);
                }
        }
        return NULL;
}

int rules_parse(Rules *rules, const char *path, char *text, const Topology *topology) {
        Reader reader = { .rules = rules, .writer.topology = topology, .rest = text };

        if (strings_add(&rules->files, path) < 0)
                return -ENOMEM;
        reader.writer.file = rules->files.items[rules->files.n - 1];
        return ini_parse_stream(next_line, &reader, on_assignment, &reader) == -2 ? -ENOMEM : reader.error;
}

static void read_daemon_keys(Rules *rules, const Topology *topology) {
        ListDomain domain = list_domain_cpus(topology);
        const char *text;
        Reason why;
        List list;

        rules->watch = streq_ptr(rule_text(rules->daemon, KEY_MODE), "watch");
        if ((text = rule_text(rules->daemon, KEY_INTERVAL)))
                (void) parse_interval(text, &rules->interval);
        if ((text = rule_text(rules->daemon, KEY_BANNED_CPUS)) && list_parse(text, &domain, &list, &why) >= 0)
                rules->banned_cpus = list_evaluate(&list, &domain, (Set){});
}

int rules_finish(Rules *rules, const Topology *topology) {
        if (rules->daemon)
                read_daemon_keys(rules, topology);

        for (size_t i = 0; i < rules->services.n;) {
                Rule *rule = rules->services.items[i];
                Reason why;
                int r = rule->broken ? 0 : rule_finish(rule, &why);

                if (r == -EINVAL) {
                        rule->broken = true;
                        r = mistakes_add(
                                &rules->mistakes, false, rule->file, rule->line,
                                "[service %.120s]: this name is no unit's; expected a unit, process or cgroup key",
                                rule->name);
                }
                if (r < 0)
                        return r;
                if (rule->broken) {
                        vector_remove(&rules->services, i);
                        rule_free(rule);
                } else
                        i++;
        }
        return 0;
}

static int load_file(Rules *rules, const char *path, bool optional, const Topology *topology) {
        _cleanup_free_ char *text = NULL;
        int r = textfile_read(path, optional, &rules->mistakes, &text);

        return r <= 0 ? r : rules_parse(rules, path, text, topology);
}

static int load_usual_files(Rules *rules, const Root *root, const Topology *topology) {
        _cleanup_(strings_done) Strings names = {};
        char path[2 * PATH_MAX];
        size_t n_files = 0;
        int r = load_file(rules, FORMAT(path, "%s" RULES_PATH, root->path), true, topology);

        if (r < 0)
                return r;
        if (access(FORMAT(path, "%s" RULES_PATH ".d", root->path), R_OK | X_OK) < 0)
                return errno == ENOENT
                               ? 0
                               : mistakes_add(&rules->mistakes, true, path, 0, "cannot be read: %s", strerror(errno));

        root_reset_shortage(root);
        r = root_list(root, &names, "%s.d", &RULES_PATH[1]) ?: root_shortage(root);
        FOREACH(name, names) {
                FORMAT(path, "%s" RULES_PATH ".d/%s", root->path, *name);
                if (r < 0 || !endswith(*name, ".conf")) {
                        r = r ?: strings_add(&rules->skipped, path);
                        continue;
                }
                if (++n_files > RULE_FILES_MAX)
                        return mistakes_add(&rules->mistakes, true, path, 0, "more files than the limit of %d",
                                            RULE_FILES_MAX);
                r = load_file(rules, path, false, topology);
        }
        return r;
}

int rules_load(const Root *root, const char *file, const Topology *topology, Rules *ret) {
        _cleanup_(rules_done) Rules rules = {};
        int r = file ? load_file(&rules, file, false, topology) : load_usual_files(&rules, root, topology);

        if (r >= 0)
                r = rules_finish(&rules, topology);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(rules);
        return 0;
}

void rules_done(Rules *rules) {
        FOREACH(rule, rules->devices)
                rule_free(*rule);
        FOREACH(rule, rules->services)
                rule_free(*rule);
        rule_free(TAKE_PTR(rules->daemon));
        vector_done(&rules->devices);
        vector_done(&rules->services);
        strings_done(&rules->files);
        strings_done(&rules->skipped);
        mistakes_done(&rules->mistakes);
}
