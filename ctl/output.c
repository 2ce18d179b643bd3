/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "output.h"

#define WIDTH_DEFAULT 80
#define WIDTH_MIN 40
#define CPUS_WIDTH 14

/* While a pager runs, standard output is a pipe, and this variable says that a terminal is behind it. */
#define PAGING "NUMATUNE_PAGING"

static bool on_terminal(void) {
        return (isatty(STDOUT_FILENO) || getenv(PAGING)) && !streq(getenv("TERM") ?: "dumb", "dumb");
}

static bool colours_wanted(void) {
        return on_terminal() && isempty(getenv("NO_COLOR"));
}

int output_width(void) {
        struct winsize size;
        uint64_t width;

        if (parse_unsigned(getenv("COLUMNS") ?: "", 10000, &width) < 0)
                width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) >= 0 && size.ws_col > 0 ? size.ws_col : WIDTH_DEFAULT;
        return MAX((int) width, WIDTH_MIN);
}

void output_begin(Ctl *ctl) {
        const char *pager = getenv("PAGER") ?: "if command -v less >/dev/null; then exec less; else exec cat; fi";
        char width[16];
        int ends[2];

        if (ctl->no_pager || ctl->json || ctl->pager > 0 || !on_terminal() || isempty(pager) || streq(pager, "cat") ||
            pipe2(ends, O_CLOEXEC) < 0)
                return;
        fflush(stdout);
        ctl->pager = fork();
        if (ctl->pager == 0) {
                dup2(ends[0], STDIN_FILENO);
                setenv("LESS", "FRXMK", false);
                /* Under sudo, a pager's shell escape would be a root shell. */
                setenv("LESSSECURE", "1", false);
                execl("/bin/sh", "sh", "-c", pager, (char *) NULL);
                _exit(EXIT_FAILURE);
        }
        if (ctl->pager > 0) {
                setenv("COLUMNS", FORMAT(width, "%d", output_width()), true);
                setenv(PAGING, "1", true);
                signal(SIGPIPE, SIG_IGN);
                dup2(ends[1], STDOUT_FILENO);
        }
        close(ends[0]);
        close(ends[1]);
}

void output_end(Ctl *ctl) {
        if (ctl->pager <= 0)
                return;
        fflush(stdout);
        close(STDOUT_FILENO);
        waitpid(TAKE(ctl->pager, 0), NULL, 0);
}

const char *tone_on(Tone tone) {
        static const char *const sequences[] = { "", "\033[32m", "\033[33m", "\033[1;31m", "\033[1m" };

        return colours_wanted() ? sequences[tone] : "";
}

const char *tone_off(void) {
        return colours_wanted() ? "\033[0m" : "";
}

Tone tone_of_state(const char *state) {
        static const struct {
                const char *state;
                Tone tone;
        } tones[] = {
                { "aligned", TONE_GOOD },
                { "placed", TONE_GOOD },
                { "remote", TONE_BAD },
                { "contested", TONE_BAD },
                { "conflict", TONE_BAD },
                { "unresolved", TONE_WARNING },
                { "pending", TONE_WARNING },
                { "spilled", TONE_WARNING },
                { "refused", TONE_WARNING },
                { "no-room", TONE_WARNING },
                { "restart-needed", TONE_WARNING },
        };

        FOREACH_ARRAY(entry, tones)
                if (streq(entry->state, state))
                        return entry->tone;
        return TONE_PLAIN;
}

void print_folded(Tone tone, const char *label, const char *format, ...) {
        _cleanup_free_ char *text = NULL;
        size_t indent = strlen(label), room = MAX(output_width() - (int) indent, WIDTH_MIN / 2);
        va_list arguments;
        int r;

        va_start(arguments, format);
        r = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (r < 0) {
                text = NULL;
                return;
        }

        /* With no label, the tone is the text's. */
        printf("%s%s%s", tone_on(tone), label, indent > 0 ? tone_off() : "");
        for (const char *p = text; *p;) {
                size_t length = strlen(p);

                if (length > room) {
                        const char *blank = NULL, *comma = NULL;

                        for (const char *q = p; q <= p + room; q++) {
                                blank = *q == ' ' ? q : blank;
                                comma = *q == ',' && q < p + room ? q : comma;
                        }

                        /* A path stays whole, so that it can be copied; a list of CPUs need not. */
                        length = blank ? (size_t) (blank - p) : comma ? (size_t) (comma + 1 - p) : strcspn(p, " ");
                }
                printf("%*s%.*s", p == text ? 0 : (int) indent, "", (int) length, p);
                p += length + strspn(p + length, " ");
                if (*p)
                        putchar('\n');
        }
        printf("%s\n", indent > 0 ? "" : tone_off());
}

void print_finding(json_object *finding) {
        bool fault = field_is(finding, "severity", "fault");

        print_folded(fault ? TONE_BAD : TONE_WARNING, fault ? "fault    " : "warning  ", "%s [%s]",
                     field_text(finding, "message"), field_text(finding, "code"));
        print_folded(TONE_PLAIN, "         ", "%s", field_text(finding, "advice"));
}

int print_json(json_object *document, const char *const keys[]) {
        _cleanup_(json_object_putp) json_object *part = NULL;
        const char *text;

        if (keys) {
                bool failed;
                Doc doc = doc_new(&failed);

                for (; *keys; keys++)
                        doc_share(doc, *keys, field(document, *keys));
                document = doc_finish(doc, &part) < 0 ? NULL : part;
        }
        text = document ? document_text(document, on_terminal()) : NULL;
        if (!text)
                return log_refusal(EXIT_FAILURE, "Out of memory.");
        puts(text);
        return EXIT_SUCCESS;
}

Table table_new(const char *headings) {
        Table table = { scols_new_table() };
        char copy[256];

        table.failed = !table.table;
        if (table.failed)
                return table;
        /* The report's text is escaped already. */
        scols_table_enable_noencoding(table.table, true);
        scols_table_enable_colors(table.table, colours_wanted());
        scols_table_set_column_separator(table.table, "  ");
        /* A pipe gets whole names, unless it asks for a width. */
        scols_table_set_termforce(table.table,
                                  on_terminal() || getenv("COLUMNS") ? SCOLS_TERMFORCE_ALWAYS : SCOLS_TERMFORCE_NEVER);
        scols_table_set_termwidth(table.table, output_width());

        WORD_FOREACH(heading, FORMAT(copy, "%s", headings), " ") {
                int flags = heading[0] == '>' ? SCOLS_FL_RIGHT : heading[0] == '~' ? SCOLS_FL_TRUNC : 0;

                table.failed |= !scols_table_new_column(table.table, heading + (flags != 0), 0, flags);
        }
        return table;
}

void table_cell(Table *table, const char *format, ...) {
        char text[1024];
        va_list arguments;

        if (table->failed)
                return;
        if (!table->row || table->column == scols_table_get_ncols(table->table)) {
                table->row = scols_table_new_line(table->table, NULL);
                table->column = 0;
        }
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        table->failed = !table->row || scols_line_set_data(table->row, table->column++, text[0] ? text : "-") < 0;
}

void table_state(Table *table, const char *state) {
        static const char *const colours[] = { [TONE_GOOD] = "green", [TONE_WARNING] = "brown", [TONE_BAD] = "red" };
        Tone tone = tone_of_state(state);

        table_cell(table, "%s", state);
        if (!table->failed && tone != TONE_PLAIN)
                scols_cell_set_color(scols_line_get_cell(table->row, table->column - 1), colours[tone]);
}

void table_number(Table *table, json_object *object, const char *key) {
        table_cell(table, "%s", json_object_get_string(field(object, key)) ?: "");
}

int table_print(Table *table, const char *empty) {
        if (!table->failed && !table->row && empty)
                puts(empty);
        else if (!table->failed && table->row)
                table->failed = scols_print_table(table->table) < 0;
        scols_unref_table(TAKE_PTR(table->table));
        return table->failed ? log_refusal(EXIT_FAILURE, "Cannot print the table.") : EXIT_SUCCESS;
}

char *format_cpus(json_object *object, const char *key, char buffer[static 64]) {
        const char *list = field_text(object, key);
        Set cpus;

        if (strlen(list) <= CPUS_WIDTH)
                return text_format(buffer, 64, "%s", list[0] ? list : "-");

        /* Many servers number their CPUs across the nodes in turn. */
        cpus = field_set(object, key);
        int first = set_first(cpus), second = set_next(&cpus, first), expected = first;
        SET_FOREACH(cpu, &cpus)
                expected = cpu == expected ? cpu + second - first : -1;
        if (expected >= 0)
                return text_format(buffer, 64, "%d,%d..%d", first, second, set_last(cpus));
        return text_format(buffer, 64, "%.*s,.. (%d)", (int) strcspn(list, ","), list, set_count(cpus));
}

char *format_rate(json_object *object, const char *key, char buffer[static 64]) {
        double rate = field_real(object, key);

        if (!field(object, key))
                return text_format(buffer, 64, "-");
        if (rate >= 1e6)
                return text_format(buffer, 64, "%.1fM/s", rate / 1e6);
        return rate >= 1e3 ? text_format(buffer, 64, "%.*fk/s", rate < 1e5, rate / 1e3)
                           : text_format(buffer, 64, "%.0f/s", rate);
}

char *format_share(json_object *object, const char *key, char buffer[static 64]) {
        return field(object, key) ? text_format(buffer, 64, "%.0f%%", field_real(object, key) * 100)
                                  : text_format(buffer, 64, "-");
}

char *format_time(int64_t usec, char buffer[static 64]) {
        time_t seconds = (time_t) (usec / (int64_t) USEC_PER_SEC);
        struct tm local;

        if (!localtime_r(&seconds, &local) || strftime(buffer, 64, "%b %d %H:%M:%S", &local) == 0)
                buffer[0] = '\0';
        return buffer;
}

bool device_is_notable(json_object *device) {
        return !field_is(device, "kind", "other") || field_int(device, "queues") > 0 || field(device, "rule");
}

json_object *find_device(json_object *report, const char *id) {
        FIELD_FOREACH(device, report, "devices")
                if (field_is(device, "id", id))
                        return device;
        return NULL;
}
