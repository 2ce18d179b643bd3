/* SPDX-License-Identifier: MIT */
/* Reads a Status from JSON, by the table of fields. */

#include <assert.h>
#include <limits.h>
#include <math.h>

#include "status/fields.h"
#include "status/json.h"

static int read_record(const RecordType *type, json_object *json, void *record, Reason *why);

static bool has_right_type(const Field *field, json_object *json) {
        static const json_type types[] = {
                [FIELD_BOOL] = json_type_boolean,  [FIELD_INT] = json_type_int,    [FIELD_INT64] = json_type_int,
                [FIELD_UNSIGNED] = json_type_int,  [FIELD_UINT64] = json_type_int, [FIELD_REAL] = json_type_double,
                [FIELD_TEXT] = json_type_string,   [FIELD_SET] = json_type_string, [FIELD_WORD] = json_type_string,
                [FIELD_RECORD] = json_type_object, [FIELD_LIST] = json_type_array, [FIELD_COUNTS] = json_type_object,
        };

        return json_object_is_type(json, types[field->kind]) ||
               (field->kind == FIELD_REAL && json_object_is_type(json, json_type_int));
}

static int read_integer(FieldKind kind, int64_t number, void *value) {
        if (kind == FIELD_INT && number >= INT_MIN && number <= INT_MAX)
                *(int *) value = (int) number;
        else if (kind == FIELD_UNSIGNED && number >= 0 && number <= UINT_MAX)
                *(unsigned *) value = (unsigned) number;
        else if (kind == FIELD_INT64 || kind == FIELD_UINT64)
                *(int64_t *) value = number;
        else
                return -EBADMSG;
        return 0;
}

static int read_set(const char *text, PackedSet **value) {
        Set set = {};

        if (text[0] && set_parse_list(text, &set) < 0)
                return -EBADMSG;
        return packed_store(value, set);
}

static unsigned read_word(const Vocabulary *words, const char *text) {
        for (unsigned value = 0; value <= words->last; value++)
                if (streq(words->name(value), text))
                        return value;
        return words->fallback;
}

static int read_list(const RecordType *type, json_object *array, void *list, Reason *why) {
        for (size_t i = 0; i < json_object_array_length(array); i++) {
                void *item = list_push(list, type);
                int r;

                if (!item)
                        return -ENOMEM;
                r = read_record(type, json_object_array_get_idx(array, i), item, why);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_counts(json_object *object, StatusCounts *counts) {
        struct json_object_iter entry;

        json_object_object_foreachC(object, entry) {
                StatusCount count = { entry.key, (uint64_t) json_object_get_int64(entry.val) };
                int r;

                if (!json_object_is_type(entry.val, json_type_int))
                        return -EBADMSG;
                r = list_append(counts, &status_count_type, &count);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_value(const Field *field, json_object *json, void *value, Reason *why) {
        if (!has_right_type(field, json))
                return -EBADMSG;

        switch (field->kind) {
        case FIELD_BOOL:
                *(bool *) value = json_object_get_boolean(json);
                return 0;
        case FIELD_REAL:
                *(double *) value = json_object_get_double(json);
                return isfinite(*(double *) value) ? 0 : -EBADMSG;
        case FIELD_TEXT:
                return record_set_text(value, json_object_get_string(json));
        case FIELD_SET:
                return read_set(json_object_get_string(json), value);
        case FIELD_WORD:
                *(unsigned *) value = read_word(field->words, json_object_get_string(json));
                return 0;
        case FIELD_RECORD:
                return read_record(field->type, json, value, why);
        case FIELD_LIST:
                return read_list(field->type, json, value, why);
        case FIELD_COUNTS:
                return read_counts(json, value);
        default:
                return read_integer(field->kind, json_object_get_int64(json), value);
        }
}

/* The record starts out zeroed, which is right for a text, a set or a list. */
static void set_unknown(const Field *field, void *value) {
        assert(field->kind != FIELD_BOOL && field->kind != FIELD_UNSIGNED && field->kind != FIELD_UINT64 &&
               field->kind != FIELD_RECORD);

        if (field->kind == FIELD_INT)
                *(int *) value = -1;
        else if (field->kind == FIELD_INT64)
                *(int64_t *) value = -1;
        else if (field->kind == FIELD_REAL)
                *(double *) value = -1;
        else if (field->kind == FIELD_WORD)
                *(unsigned *) value = field->words->fallback;
}

static int read_member(const Field *field, json_object *object, void *record, Reason *why) {
        void *value = (char *) record + field->offset;
        json_object *json;
        int r;

        if (!field->key)
                return read_record(field->type, object, value, why);

        json = json_object_object_get(object, field->key);
        if (!json && field->nullable) {
                set_unknown(field, value);
                return 0;
        }
        if (!field->nullable && field->presence && field->presence(record) == PRESENCE_OMITTED)
                return 0;

        r = read_value(field, json, value, why);
        if (r == -EBADMSG && why->code)
                APPEND(why->text, ", in '%s'", field->key);
        else if (r == -EBADMSG)
                reason_set(why, "invalid", "'%s' is %s", field->key, json ? "malformed" : "missing");
        return r;
}

static int read_record(const RecordType *type, json_object *json, void *record, Reason *why) {
        if (record_is_bare(type))
                return read_value(type->fields, json, record, why);
        if (!json_object_is_type(json, json_type_object))
                return -EBADMSG;

        RECORD_FOREACH_FIELD(field, type) {
                int r = read_member(field, json, record, why);

                if (r < 0)
                        return r;
        }
        return 0;
}

int status_from_json(json_object *document, StatusDetail detail, const Status **ret, Reason *why) {
        _cleanup_(status_discardp) Status *status = status_new(detail);
        int r;

        if (!status)
                return -ENOMEM;
        *why = (Reason){ .text = "it is no JSON object" };
        r = read_record(&status_type, document, status, why);
        if (r < 0)
                return r;
        r = status_seal(status);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(status);
        return 0;
}
