/* SPDX-License-Identifier: MIT */
#include "rules/irqbalance.h"
#include "host/isolation.h"
#include "rules/limits.h"
#include "rules/rule.h"

#define MISSPELLING_MAX 2 /* keystrokes */

static const char *const variable_names[N_VARIABLES] = {
        [VARIABLE_MASK] = "IRQBALANCE_BANNED_CPUS",
        [VARIABLE_LIST] = "IRQBALANCE_BANNED_CPULIST",
        [VARIABLE_ARGS] = "IRQBALANCE_ARGS",
        [VARIABLE_OLD_ARGS] = "OPTIONS",
        [VARIABLE_OLD_IRQS] = "IRQBALANCE_BANNED_INTERRUPTS",
};

const char *irqbalance_variable_name(Variable variable) {
        return variable_names[variable];
}

static int parse_mask(const char *text, Set *ret, Reason *why) {
        _cleanup_free_ char *digits = malloc(strlen(text) + 1);
        char *end = digits;

        if (!digits)
                return -ENOMEM;
        for (const char *p = text; *p; p++)
                if (p[0] == '0' && (p[1] == 'x' || p[1] == 'X') && (end == digits || end[-1] == ','))
                        p++;
                else if (!is_blank(*p) || (end > digits && end[-1] != ',' && p[1] != ','))
                        *end++ = *p;
        *end = '\0';
        if (set_parse_mask(digits, ret) < 0)
                return reason_invalid(why, "expected a hexadecimal mask such as 00000000,000000f0; a list goes in "
                                           "IRQBALANCE_BANNED_CPULIST");
        return 0;
}

static int parse_list(const char *text, const Topology *topology, Set *ret, Reason *why) {
        if (kernel_list_parse(text, topology->n_cpus - 1, ret) < 0)
                return reason_invalid(why,
                                      "expected a list of CPUs such as 0,4-7; a mask goes in IRQBALANCE_BANNED_CPUS");
        return 0;
}

static int apply_variable(Irqbalance *settings, Variable variable, const char *text, const char *origin,
                          const Topology *topology, Reason *why) {
        _cleanup_(strings_done) Strings words = {};
        Set cpus;
        int r;

        if (isempty(text))
                return 0;
        if (variable == VARIABLE_MASK || variable == VARIABLE_LIST) {
                r = variable == VARIABLE_MASK ? parse_mask(text, &cpus, why) : parse_list(text, topology, &cpus, why);
                if (r < 0)
                        return r;
                /* The unit hands the file's own ban to the command; the file is still its source. */
                if (!settings->bans_cpus || !set_equal(cpus, settings->banned_cpus))
                        FORMAT(settings->cpus_origin, "%s", origin);
                settings->bans_cpus = true;
                settings->banned_cpus = cpus;
                return 0;
        }

        FORMAT(settings->flags_origin, "%s", origin);
        if (variable == VARIABLE_OLD_IRQS)
                return irq_numbers_parse(text, &settings->flags.banned_irqs, why);
        r = split_words(text, &words, why);
        return r < 0 ? r : irqbalance_flags_parse(&settings->flags, &words, why);
}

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
                const char *known = variable_names[variable];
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
                if (streq(folded, variable_names[variable])) {
                        last[variable] = assignment;
                        return 0;
                }
        meant = find_misspelled(folded);
        return meant ? mistakes_add(mistakes, true, path, assignment.line,
                                    "%s: unknown variable; the nearest known one is %s", folded, meant)
                     : 0;
}

static int take_assignment(IrqbalanceFiles *files, const char *path, Variable variable, Assignment assignment,
                           const Topology *topology) {
        _cleanup_(irqbalance_done) Irqbalance trial = {};
        const char *name = variable_names[variable];
        Reason why;
        int r;

        /* An empty line in one distribution's file does not take back the other file's ban. */
        if (isempty(assignment.value))
                return 0;
        if (strlen(assignment.value) > RULE_LINE_MAX)
                return mistakes_add(&files->mistakes, true, path, assignment.line,
                                    "%s: the value is longer than the limit of %d bytes", name, RULE_LINE_MAX);

        r = apply_variable(&trial, variable, assignment.value, path, topology, &why);
        if (r == -EINVAL)
                return mistakes_add(&files->mistakes, true, path, assignment.line, "%s=%.120s: %s", name,
                                    assignment.value, why.text);
        files->variables[variable].line = assignment.line;
        r = r ?: replace_string(&files->variables[variable].text, assignment.value);
        return r ?: replace_string(&files->variables[variable].file, path);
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

int irqbalance_files_parse(IrqbalanceFiles *files, const char *path, char *text, const Topology *topology) {
        Assignment last[N_VARIABLES] = {};
        int r = 0;

        for (unsigned line = 1, n_lines; r >= 0 && text && files->mistakes.n <= MISTAKES_MAX; line += n_lines) {
                char *value = next_statement(&text, &n_lines), *name;

                cut_comment(value);
                name = strip(strsep(&value, "="));
                if (startswith(name, "export") && is_blank(name[strlen("export")]))
                        name = strip(name + strlen("export"));
                if (!value && isempty(name))
                        continue;

                if (!value)
                        r = mistakes_add(&files->mistakes, true, path, line, "%.120s: expected NAME=VALUE", name);
                else if (!(value = unquote(value)))
                        r = mistakes_add(&files->mistakes, true, path, line, "%.120s: expected a closing quote", name);
                else
                        r = note_assignment(&files->mistakes, path, name, (Assignment){ value, line }, last);
        }
        for (Variable variable = 0; variable < N_VARIABLES; variable++)
                r = r ?: take_assignment(files, path, variable, last[variable], topology);
        return r;
}

int irqbalance_files_load(const Root *root, const Topology *topology, IrqbalanceFiles *ret) {
        static const char *const names[] = IRQBALANCE_FILES;
        _cleanup_(irqbalance_files_done) IrqbalanceFiles files = {};

        FOREACH_ARRAY(name, names) {
                _cleanup_free_ char *text = NULL;
                char path[2 * PATH_MAX];
                int r = textfile_read(FORMAT(path, "%s%s", root->path, *name), true, &files.mistakes, &text);

                if (r > 0)
                        r = irqbalance_files_parse(&files, path, text, topology);
                if (r < 0)
                        return r;
        }
        *ret = TAKE_STRUCT(files);
        return 0;
}

int64_t irqbalance_files_fingerprint(const IrqbalanceFiles *files) {
        uint32_t hash = 2166136261U; /* FNV-1a */

        FOREACH_ARRAY(variable, files->variables) {
                const char *p = variable->text ?: "";

                do
                        hash = (hash ^ (unsigned char) *p) * 16777619U;
                while (*p++);
        }
        return hash;
}

static int apply_request(Irqbalance *settings, const IrqbalanceRequest *request, const Topology *topology,
                         Reason *why) {
        static const char command[] = "the irqbalance command", socket[] = "irqbalance's socket";
        int r;

        settings->flags.to_command = true;
        r = irqbalance_flags_parse(&settings->flags, &request->arguments, why);
        if (isempty(settings->flags_origin))
                FORMAT(settings->flags_origin, "%s", command);
        if (r >= 0)
                r = isempty(request->mask)
                            ? apply_variable(settings, VARIABLE_LIST, request->list, command, topology, why)
                            : apply_variable(settings, VARIABLE_MASK, request->mask, command, topology, why);
        if (r >= 0)
                r = apply_variable(settings, VARIABLE_LIST, request->socket_cpus, socket, topology, why);
        if (r >= 0 && request->socket_irqs) {
                settings->flags.banned_irqs.n = 0;
                r = apply_variable(settings, VARIABLE_OLD_IRQS, request->socket_irqs, socket, topology, why);
        }
        if (request->socket_interval > 0)
                settings->flags.interval = MIN(MAX(request->socket_interval, USEC_PER_SEC), USEC_PER_HOUR);
        return r;
}

int irqbalance_combine(const IrqbalanceFiles *files, const IrqbalanceRequest *request, const Topology *topology,
                       Irqbalance *ret, Reason *why) {
        _cleanup_(irqbalance_done) Irqbalance settings = {};
        int r = 0;

        /* Backwards, so that the mask overrides the list, as it does in irqbalance. */
        for (int variable = N_VARIABLES - 1; variable >= 0 && r >= 0; variable--)
                if (files->variables[variable].file)
                        r = apply_variable(&settings, variable, files->variables[variable].text,
                                           ORIGIN(&files->variables[variable]), topology, why);
        if (r >= 0 && request->fingerprint == irqbalance_files_fingerprint(files))
                r = apply_request(&settings, request, topology, why);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(settings);
        return 0;
}

bool irqbalance_bans_irq(const Irqbalance *irqbalance, const Irq *irq) {
        FOREACH(module, irqbalance->flags.banned_modules)
                if (strstr(irq->device->pci && irq->device->driver ? irq->device->driver : irq->name, *module))
                        return true;
        return irq_numbers_contain(&irqbalance->flags.banned_irqs, irq->number);
}

void irqbalance_files_done(IrqbalanceFiles *files) {
        FOREACH_ARRAY(variable, files->variables) {
                free(TAKE_PTR(variable->text));
                free(TAKE_PTR(variable->file));
        }
        mistakes_done(&files->mistakes);
}

void irqbalance_request_done(IrqbalanceRequest *request) {
        strings_done(&request->arguments);
        free(request->mask);
        free(request->list);
        free(request->socket_cpus);
        free(request->socket_irqs);
        *request = (IrqbalanceRequest){};
}

void irqbalance_done(Irqbalance *irqbalance) {
        irqbalance_flags_done(&irqbalance->flags);
}
