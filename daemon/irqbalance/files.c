/* SPDX-License-Identifier: MIT */
#include "irqbalance/files.h"
#include "rules/limits.h"
#include "rules/textfile.h"
#include "rules/value.h"
#include "rules/words.h"

#define MISSPELLING_MAX 2 /* keystrokes */

/* The last that a file gives to a variable, which is the one that counts. */
typedef struct Assignment {
        const char *value;
        unsigned line;
} Assignment;

/* Other variables are no concern of ours, unless they look like a ban gone wrong. Returns the name that was likely
 * meant. */
static const char *find_misspelled(const char *name) {
        unsigned least = strstr(name, "BAN") ? UINT_MAX : MISSPELLING_MAX + 1;
        const char *nearest = NULL;

        for (Variable variable = 0; variable < N_VARIABLES; variable++) {
                const char *known = irqbalance_variable_name(variable);
                unsigned distance = (unsigned) abs((int) strlen(name) - (int) strlen(known));

                if (variable != VARIABLE_OLD_ARGS && distance < least &&
                    (distance = edit_distance(name, known)) < least) {
                        least = distance;
                        nearest = known;
                }
        }
        return nearest;
}

static int note_assignment(Mistakes *mistakes, const char *path, const char *name, Assignment assignment,
                           Assignment last[static N_VARIABLES]) {
        const char *meant;
        char folded[64];

        for (char *p = FORMAT(folded, "%s", name); *p; p++)
                *p = (char) (*p == '-' ? '_' : toupper((unsigned char) *p));
        for (Variable variable = 0; variable < N_VARIABLES; variable++)
                if (streq(folded, irqbalance_variable_name(variable))) {
                        last[variable] = assignment;
                        return 0;
                }
        meant = find_misspelled(folded);
        return meant ? mistakes_add_for_key(mistakes, true, path, assignment.line, folded,
                                            "%s: unknown variable; the nearest known one is %s", folded, meant)
                     : 0;
}

static int refuse_value(Mistakes *mistakes, const char *path, Variable variable, Assignment assignment,
                        const Reason *why) {
        const char *name = irqbalance_variable_name(variable);

        return mistakes_add_for_key(mistakes, true, path, assignment.line, name, "%s=%.120s: %s", name,
                                    assignment.value, why->text);
}

static int take_assignment(IrqbalanceFiles *files, const char *path, Variable variable, Assignment assignment,
                           const Topology *topology) {
        _cleanup_(irqbalance_done) Irqbalance trial = {};
        FileVariable *kept = &files->variables[variable];
        Reason why;
        int r;

        /* An empty line in one distribution's file does not take back the other file's ban. */
        if (isempty(assignment.value))
                return 0;
        if (strlen(assignment.value) > RULE_LINE_MAX)
                return mistakes_add_for_key(&files->mistakes, true, path, assignment.line,
                                            irqbalance_variable_name(variable),
                                            "%s: the value is longer than the limit of %d bytes",
                                            irqbalance_variable_name(variable), RULE_LINE_MAX);

        r = irqbalance_apply_variable(&trial, variable, assignment.value, path, topology, &why);
        if (r == -EINVAL)
                return refuse_value(&files->mistakes, path, variable, assignment, &why);
        if (r < 0)
                return r;
        if (replace_string(&kept->text, assignment.value) < 0 || replace_string(&kept->file, path) < 0)
                return -ENOMEM;
        kept->line = assignment.line;
        return 0;
}

/* Takes the next line, joined with those that a backslash or an open quote continues it into. */
static char *next_statement(char **rest, unsigned *n_lines) {
        char *start = *rest + strspn(*rest, " \t"), *p = start, quote = 0;
        bool comment = false;

        for (*n_lines = 1; *p && (*p != '\n' || quote); p++) {
                if (*p == '\n' || (!comment && p[0] == '\\' && p[1] == '\n')) {
                        if (*p == '\\')
                                *p++ = ' ';
                        *p = ' ';
                        (*n_lines)++;
                } else if (!quote && (*p == '#' || *p == ';') && (p == start || is_blank(p[-1])))
                        comment = true;
                else if (!comment &&
                         (quote ? *p == quote : (*p == '"' || *p == '\'') && p > start && strchr("= \t", p[-1])))
                        quote = (char) (quote ? '\0' : *p);
        }
        *rest = *p ? p + 1 : NULL;
        *p = '\0';
        return start;
}

static int read_statement(Mistakes *mistakes, const char *path, unsigned line, char *statement,
                          Assignment last[static N_VARIABLES]) {
        char *value = statement, *name, key[128];

        cut_comment(statement);
        name = strip(strsep(&value, "="));
        if (startswith(name, "export") && is_blank(name[strlen("export")]))
                name = strip(name + strlen("export"));
        FORMAT(key, "%s", name);
        key[strcspn(key, WHITESPACE)] = '\0';
        if (!value)
                return isempty(name) ? 0
                                     : mistakes_add_for_key(mistakes, true, path, line, key,
                                                            "%.120s: expected NAME=VALUE", name);

        value = unquote(value);
        if (!value)
                return mistakes_add_for_key(mistakes, true, path, line, key, "%.120s: expected a closing quote", name);
        return note_assignment(mistakes, path, name, (Assignment){ value, line }, last);
}

static int parse_file(IrqbalanceFiles *files, const char *path, char *text, const Topology *topology) {
        Assignment last[N_VARIABLES] = {};
        int r;

        for (unsigned line = 1, n_lines; text && files->mistakes.n <= MISTAKES_MAX; line += n_lines) {
                r = read_statement(&files->mistakes, path, line, next_statement(&text, &n_lines), last);
                if (r < 0)
                        return r;
        }
        for (Variable variable = 0; variable < N_VARIABLES; variable++) {
                r = take_assignment(files, path, variable, last[variable], topology);
                if (r < 0)
                        return r;
        }
        return 0;
}

static void file_variable_done(FileVariable *variable) {
        free(variable->text);
        free(variable->file);
        *variable = (FileVariable){};
}

static int apply_one(const IrqbalanceFiles *files, Variable variable, const Topology *topology, Irqbalance *irqbalance,
                     Reason *why) {
        const FileVariable *given = &files->variables[variable];

        if (!given->text)
                return 0;
        return irqbalance_apply_variable(irqbalance, variable, given->text,
                                         ORIGIN(&((RuleOrigin){ given->file, given->line })), topology, why);
}

int irqbalance_files_apply(const IrqbalanceFiles *files, const Topology *topology, Irqbalance *irqbalance,
                           Reason *why) {
        /* Backwards, so that the mask overrides the list, as it does in irqbalance. */
        for (Variable variable = N_VARIABLES; variable-- > 0;) {
                int r = apply_one(files, variable, topology, irqbalance, why);

                if (r < 0)
                        return r;
        }
        return 0;
}

/* Variables that are each within a limit can pass it together. */
static int check_together(IrqbalanceFiles *files, const Topology *topology) {
        _cleanup_(irqbalance_done) Irqbalance trial = {};
        Reason why;

        for (Variable variable = N_VARIABLES; variable-- > 0;) {
                FileVariable *given = &files->variables[variable];
                int r = apply_one(files, variable, topology, &trial, &why);

                if (r == -EINVAL) {
                        r = refuse_value(&files->mistakes, given->file, variable,
                                         (Assignment){ given->text, given->line }, &why);
                        file_variable_done(given);
                }
                if (r < 0)
                        return r;
        }
        return 0;
}

static int load_file(IrqbalanceFiles *files, WriteMonitor *monitor, const char *path, const Topology *topology) {
        _cleanup_free_ char *text = NULL;
        int r;

        r = textfile_read(monitor, path, true, &files->mistakes, &text);
        if (r <= 0)
                return r;
        return parse_file(files, path, text, topology);
}

int irqbalance_files_load(const Kernel *kernel, WriteMonitor *monitor, const Topology *topology, IrqbalanceFiles *ret) {
        static const char *const names[] = IRQBALANCE_FILES;
        _cleanup_(irqbalance_files_done) IrqbalanceFiles files = {};
        char path[2 * PATH_MAX];
        int r;

        FOREACH_ARRAY(name, names) {
                r = load_file(&files, monitor, FORMAT(path, "%s%s", kernel_root(kernel), *name), topology);
                if (r < 0)
                        return r;
        }
        r = check_together(&files, topology);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(files);
        return 0;
}

int irqbalance_files_from_text(const char *path, char *text, const Topology *topology, IrqbalanceFiles *ret) {
        _cleanup_(irqbalance_files_done) IrqbalanceFiles files = {};
        int r;

        r = parse_file(&files, path, text, topology);
        if (r < 0)
                return r;
        r = check_together(&files, topology);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(files);
        return 0;
}

Variable irqbalance_files_cpu_ban(const IrqbalanceFiles *files) {
        return files->variables[VARIABLE_MASK].text ? VARIABLE_MASK : VARIABLE_LIST;
}

int64_t irqbalance_files_fingerprint(const IrqbalanceFiles *files) {
        uint32_t hash = TEXT_HASH_START;

        FOREACH_ARRAY(variable, files->variables)
                hash = text_hash(hash, variable->text ?: "");
        return hash;
}

void irqbalance_files_done(IrqbalanceFiles *files) {
        FOREACH_ARRAY(variable, files->variables)
                file_variable_done(variable);
        mistakes_done(&files->mistakes);
}
