/* SPDX-License-Identifier: MIT */
/* A record is a plain struct that a RecordType describes, member by member. */
#pragma once

#include "base/set.h"
#include "base/vector.h"

typedef struct RecordType RecordType;

typedef enum FieldKind {
        FIELD_BOOL,
        FIELD_INT,
        FIELD_INT64,
        FIELD_UNSIGNED,
        FIELD_UINT64,
        FIELD_REAL,
        FIELD_TEXT,
        FIELD_SET,
        FIELD_WORD,   /* an enum that is published by name */
        FIELD_RECORD, /* of `type` */
        FIELD_LIST,   /* a VECTOR of `type` */
        FIELD_COUNTS, /* a list of names with a number each, which is published as a dictionary */
} FieldKind;

/* The names of an enum's values, from 0 to `last`. */
typedef struct Vocabulary {
        const char *(*name)(unsigned value);
        unsigned last;
        unsigned fallback; /* what any other word reads as */
} Vocabulary;

typedef enum Presence {
        PRESENCE_VALUE,
        PRESENCE_NULL,
        PRESENCE_OMITTED,
} Presence;

typedef struct Field {
        /* Its JSON key. A record with none lends its fields to its parent, and a value with none is its whole record.
         */
        const char *key;
        FieldKind kind;
        size_t offset;
        const RecordType *type;
        const Vocabulary *words;

        /* It may be unknown: negative or NULL here, and null or missing in JSON. A field that a released daemon does
         * not send has to be nullable. */
        bool nullable;
        /* For the few fields that depend on their neighbours. NULL leaves it to the value. */
        Presence (*presence)(const void *record);

        const char *property; /* on D-Bus; in a list's items it only says that the field is part of the structure */
        const char *metric, *help;
        double divisor; /* from the field's unit to the metric's; 0 for 1 */
} Field;

struct RecordType {
        size_t size;
        const Field *fields;
        size_t n_fields;
};

#define RECORD_FOREACH_FIELD(field, type) \
        for (const Field *field = (type)->fields; field < (type)->fields + (type)->n_fields; field++)

/* Whether it is one value without a key, such as an item of a list of numbers. */
static inline bool record_is_bare(const RecordType *type) {
        return type->n_fields == 1 && !type->fields[0].key;
}

static inline const void *field_value(const Field *field, const void *record) {
        return (const char *) record + field->offset;
}

/* False for a negative number or a NULL in a nullable field. */
bool field_is_known(const Field *field, const void *value);
/* Of a field that holds a number. */
double field_number(const Field *field, const void *value);

/* Copies a draft, whose texts, sets and lists are only borrowed, into a zeroed record that owns them. Texts are
 * escaped on the way. After a failure too, record_done() releases the copy. */
int record_copy(const RecordType *type, void *record, const void *draft);
void record_done(const RecordType *type, void *record);
/* Sets a text of a record to an escaped copy. */
int record_set_text(const char **member, const char *text);

/* `list` points to a VECTOR of records. */
size_t list_length(const void *list);
const void *list_item(const void *list, const RecordType *type, size_t index);
/* Returns a new, zeroed item, or NULL without memory. */
void *list_push(void *list, const RecordType *type);
int list_append_copy(void *list, const RecordType *type, const void *draft, size_t size);
void list_clear(void *list, const RecordType *type);

/* Appends a copy of a draft, which the compiler checks against the list. */
#define list_append(list, type, draft) \
        list_append_copy((list), (type), true ? (draft) : (list)->items, sizeof(*(draft)))
#define list_last(list) (&(list)->items[(list)->n - 1])
