/* SPDX-License-Identifier: MIT */
/* Text for people. Colour and the pager are for terminals only. */
#pragma once

#include <libsmartcols.h>

#include "ctl.h"

typedef enum Tone {
        TONE_PLAIN,
        TONE_GOOD,
        TONE_WARNING,
        TONE_BAD,
        TONE_HEADING,
} Tone;

/* Call before printing anything that may be long. */
void output_begin(Ctl *ctl);
void output_end(Ctl *ctl);
int output_width(void);

const char *tone_on(Tone tone);
const char *tone_off(void);
Tone tone_of_state(const char *state);

/* Folds the text at blanks. Lines after the first are indented as far as `label` is long. */
void print_folded(Tone tone, const char *label, const char *format, ...) _printf_(3, 4);
void print_finding(json_object *finding);
/* Prints the named fields of a document, up to a NULL; with no names, all of it. Returns an exit status. */
int print_json(json_object *document, const char *const keys[]);

typedef struct Table {
        struct libscols_table *table;
        struct libscols_line *row;
        size_t column;
        bool failed;
} Table;

/* Headings are apart by blanks. One that starts with ">" is aligned right, and one with "~" may be cut. */
Table table_new(const char *headings);
void table_cell(Table *table, const char *format, ...) _printf_(2, 3);
void table_state(Table *table, const char *state);
/* A number, or "-" for null. */
void table_number(Table *table, json_object *object, const char *key);
/* Prints `empty` if there are no rows, and releases the table. Returns an exit status. */
int table_print(Table *table, const char *empty);

#define SCRATCH ((char[64]){})
/* Shortened to fit a column: "0,2..110". */
char *format_cpus(json_object *object, const char *key, char buffer[static 64]);
char *format_rate(json_object *object, const char *key, char buffer[static 64]);
char *format_share(json_object *object, const char *key, char buffer[static 64]);
char *format_time(int64_t usec, char buffer[static 64]);

/* NICs, disks and whatever has queues or a rule; the rest is rarely worth a line. */
bool device_is_notable(json_object *device);
json_object *find_device(json_object *report, const char *id);
