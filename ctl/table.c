/* SPDX-License-Identifier: MIT */
#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>

#include "table.h"

#define CELL_MAX 1024

Table table_new(const char *headings) {
        Table table = { scols_new_table() };
        char copy[256];

        table.failed = !table.table;
        if (table.failed)
                return table;
        scols_table_enable_colors(table.table, output_has_colours());
        scols_table_set_column_separator(table.table, "  ");
        /* A pipe gets whole names, unless it asks for a width. */
        scols_table_set_termforce(table.table, output_is_terminal() || getenv("COLUMNS") ? SCOLS_TERMFORCE_ALWAYS
                                                                                         : SCOLS_TERMFORCE_NEVER);
        scols_table_set_termwidth(table.table, output_width());

        WORD_FOREACH(heading, FORMAT(copy, "%s", headings), " ") {
                int flags = heading[0] == '>' ? SCOLS_FL_RIGHT : heading[0] == '~' ? SCOLS_FL_TRUNC : 0;

                table.failed |= !scols_table_new_column(table.table, heading + (flags != 0), 0, flags);
        }
        return table;
}

Table table_new_tree(void) {
        Table table = { scols_new_table() };

        table.failed = !table.table || !scols_table_new_column(table.table, "", 0, SCOLS_FL_TREE);
        if (!table.failed)
                scols_table_enable_noheadings(table.table, true);
        return table;
}

static void add_row(Table *table, struct libscols_line *parent) {
        table->row = scols_table_new_line(table->table, parent);
        table->column = 0;
}

static void add_cell(Table *table, const char *format, va_list arguments) {
        char text[CELL_MAX], escaped[CELL_MAX + 16];

        vsnprintf(text, sizeof(text), format, arguments);
        /* A long text may have been cut in the middle of a character. */
        text_escape(text[0] ? text : "-", escaped, sizeof(escaped));
        table->failed = !table->row || scols_line_set_data(table->row, table->column++, escaped) < 0;
}

void table_cell(Table *table, const char *format, ...) {
        va_list arguments;

        if (table->failed)
                return;
        if (!table->row || table->column == scols_table_get_ncols(table->table))
                add_row(table, NULL);
        va_start(arguments, format);
        add_cell(table, format, arguments);
        va_end(arguments);
}

struct libscols_line *table_branch(Table *table, struct libscols_line *parent, const char *format, ...) {
        va_list arguments;

        if (table->failed)
                return NULL;
        add_row(table, parent);
        va_start(arguments, format);
        add_cell(table, format, arguments);
        va_end(arguments);
        return table->row;
}

void table_toned(Table *table, Tone tone, const char *text) {
        static const char *const colours[] = { [TONE_GOOD] = "green", [TONE_WARNING] = "brown", [TONE_BAD] = "red" };

        table_cell(table, "%s", text);
        if (!table->failed && tone != TONE_PLAIN)
                scols_cell_set_color(scols_line_get_cell(table->row, table->column - 1), colours[tone]);
}

void table_state(Table *table, PlacementState state) {
        table_toned(table, tone_of_state(state), placement_state_name(state));
}

static bool switch_to_utf8(const char *locale) {
        return setlocale(LC_CTYPE, locale) && streq(nl_langinfo(CODESET), "UTF-8");
}

/* Cells are UTF-8 whatever the locale, and libsmartcols never finishes measuring a text that the locale cannot decode.
 * So it measures them in a UTF-8 locale. If the system has none, it has to escape them. */
static int print_rows(struct libscols_table *table) {
        bool native = switch_to_utf8("");
        int r;

        scols_table_enable_ascii(table, !native);
        scols_table_enable_noencoding(table, native || switch_to_utf8("C.UTF-8"));
        r = scols_print_table(table);
        setlocale(LC_CTYPE, "C");
        return r;
}

int table_print(Table *table, const char *empty) {
        if (!table->failed && !table->row && empty)
                puts(empty);
        else if (!table->failed && table->row)
                table->failed = print_rows(table->table) < 0;
        scols_unref_table(TAKE_PTR(table->table));
        return table->failed ? log_refusal(EXIT_FAILURE, "Cannot print the table.") : EXIT_SUCCESS;
}
