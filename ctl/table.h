/* SPDX-License-Identifier: MIT */
/* Tables and trees, through libsmartcols. A failure is remembered, and reported when the table is printed. */
#pragma once

#include <libsmartcols.h>

#include "output.h"

typedef struct Table {
        struct libscols_table *table;
        struct libscols_line *row;
        size_t column;
        bool failed;
} Table;

/* Headings are apart by blanks. One that starts with ">" is aligned right, and one with "~" may be cut. */
Table table_new(const char *headings);
void table_cell(Table *table, const char *format, ...) _printf_(2, 3);
void table_toned(Table *table, Tone tone, const char *text);
void table_state(Table *table, PlacementState state);

/* A table of one column, whose rows hang below each other. A NULL parent is the root. */
Table table_new_tree(void);
struct libscols_line *table_branch(Table *table, struct libscols_line *parent, const char *format, ...) _printf_(3, 4);

/* Prints `empty` if there are no rows, and releases the table. Returns an exit status. */
int table_print(Table *table, const char *empty);
