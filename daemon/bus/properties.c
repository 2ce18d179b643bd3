/* SPDX-License-Identifier: MIT */
#include <math.h>

#include "base/text.h"
#include "bus/properties.h"
#include "status/status.h"

#define SIGNATURE_SIZE 256

static int append_value(sd_bus_message *reply, const Field *field, const void *value);

static void add_signature(const Field *field, char signature[static SIGNATURE_SIZE]) {
        static const char *const signatures[] = {
                [FIELD_BOOL] = "b",   [FIELD_INT] = "i",        [FIELD_INT64] = "x", [FIELD_UNSIGNED] = "u",
                [FIELD_UINT64] = "t", [FIELD_REAL] = "d",       [FIELD_TEXT] = "s",  [FIELD_SET] = "s",
                [FIELD_WORD] = "s",   [FIELD_COUNTS] = "a{st}",
        };

        if (field->kind != FIELD_LIST && field->kind != FIELD_RECORD) {
                text_append(signature, SIGNATURE_SIZE, "%s", signatures[field->kind]);
                return;
        }
        text_append(signature, SIGNATURE_SIZE, "%s(", field->kind == FIELD_LIST ? "a" : "");
        RECORD_FOREACH_FIELD(member, field->type)
                if (member->property)
                        add_signature(member, signature);
        text_append(signature, SIGNATURE_SIZE, ")");
}

/* A nested record that is no property itself lends its properties to its parent. */
static bool lends_properties(const Field *field) {
        return field->kind == FIELD_RECORD && !field->property;
}

static int add_property(PropertyTable *table, const Field *field, sd_bus_property_get_t get) {
        char signature[SIGNATURE_SIZE] = "";
        int r;

        add_signature(field, signature);
        r = strings_add(&table->signatures, signature);
        if (r < 0)
                return r;
        return vector_append(&table->vtable, ((sd_bus_vtable) SD_BUS_PROPERTY(
                                                     field->property, *list_last(&table->signatures), get, 0, 0)));
}

static int add_properties(PropertyTable *table, const RecordType *type, sd_bus_property_get_t get) {
        RECORD_FOREACH_FIELD(field, type) {
                int r = 0;

                if (lends_properties(field))
                        r = add_properties(table, field->type, get);
                else if (field->property)
                        r = add_property(table, field, get);
                if (r < 0)
                        return r;
        }
        return 0;
}

int property_table_init(PropertyTable *table, const RecordType *type, sd_bus_property_get_t get) {
        int r = vector_append(&table->vtable, ((sd_bus_vtable) SD_BUS_VTABLE_START(0)));

        if (r < 0)
                return r;
        r = add_properties(table, type, get);
        if (r < 0)
                return r;
        return vector_append(&table->vtable, ((sd_bus_vtable) SD_BUS_VTABLE_END));
}

void property_table_done(PropertyTable *table) {
        vector_done(&table->vtable);
        strings_done(&table->signatures);
}

static int append_set(sd_bus_message *reply, const PackedSet *set) {
        char text[SET_TEXT_MAX];

        return sd_bus_message_append(reply, "s", set_format_list(unpack(set), text));
}

static int append_counts(sd_bus_message *reply, const StatusCounts *counts) {
        int r = sd_bus_message_open_container(reply, 'a', "{st}");

        if (r < 0)
                return r;
        FOREACH(entry, *counts) {
                r = sd_bus_message_append(reply, "{st}", entry->name, entry->count);
                if (r < 0)
                        return r;
        }
        return sd_bus_message_close_container(reply);
}

static int append_structure(sd_bus_message *reply, const RecordType *type, const void *record) {
        char contents[SIGNATURE_SIZE] = "";
        int r;

        RECORD_FOREACH_FIELD(field, type)
                if (field->property)
                        add_signature(field, contents);
        r = sd_bus_message_open_container(reply, 'r', contents);
        if (r < 0)
                return r;
        RECORD_FOREACH_FIELD(field, type) {
                if (!field->property)
                        continue;
                r = append_value(reply, field, field_value(field, record));
                if (r < 0)
                        return r;
        }
        return sd_bus_message_close_container(reply);
}

static int append_list(sd_bus_message *reply, const Field *field, const void *list) {
        char signature[SIGNATURE_SIZE] = "";
        int r;

        add_signature(field, signature);
        r = sd_bus_message_open_container(reply, 'a', signature + 1);
        if (r < 0)
                return r;
        for (size_t i = 0; i < list_length(list); i++) {
                r = append_structure(reply, field->type, list_item(list, field->type, i));
                if (r < 0)
                        return r;
        }
        return sd_bus_message_close_container(reply);
}

/* D-Bus has no null, so what is unknown is -1, NaN or empty. */
static int append_value(sd_bus_message *reply, const Field *field, const void *value) {
        bool known = field_is_known(field, value);

        switch (field->kind) {
        case FIELD_BOOL:
                return sd_bus_message_append(reply, "b", *(const bool *) value);
        case FIELD_INT:
                return sd_bus_message_append(reply, "i", known ? *(const int *) value : -1);
        case FIELD_INT64:
                return sd_bus_message_append(reply, "x", known ? *(const int64_t *) value : -1);
        case FIELD_UNSIGNED:
                return sd_bus_message_append(reply, "u", *(const unsigned *) value);
        case FIELD_UINT64:
                return sd_bus_message_append(reply, "t", *(const uint64_t *) value);
        case FIELD_REAL:
                return sd_bus_message_append(reply, "d", known ? *(const double *) value : NAN);
        case FIELD_TEXT:
                return sd_bus_message_append(reply, "s", known ? *(const char *const *) value : "");
        case FIELD_SET:
                return append_set(reply, *(PackedSet *const *) value);
        case FIELD_WORD:
                return sd_bus_message_append(reply, "s", field->words->name(*(const unsigned *) value));
        case FIELD_RECORD:
                return append_structure(reply, field->type, value);
        case FIELD_LIST:
                return append_list(reply, field, value);
        default:
                return append_counts(reply, value);
        }
}

int property_append(sd_bus_message *reply, const RecordType *type, const void *record, const char *name) {
        RECORD_FOREACH_FIELD(field, type) {
                if (streq_ptr(field->property, name))
                        return append_value(reply, field, field_value(field, record));
                if (lends_properties(field)) {
                        int r = property_append(reply, field->type, field_value(field, record), name);

                        if (r != -ENOENT)
                                return r;
                }
        }
        return -ENOENT;
}
