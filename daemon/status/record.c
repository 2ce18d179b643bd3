/* SPDX-License-Identifier: MIT */
#include <assert.h>

#include "base/text.h"
#include "status/record.h"

#define TEXT_MAX 4096

/* Every VECTOR has this layout. It is copied in and out, because the types differ. */
typedef VECTOR(char) AnyList;

static AnyList list_load(const void *list) {
        AnyList any;

        memcpy(&any, list, sizeof(any));
        return any;
}

size_t list_length(const void *list) {
        return list_load(list).n;
}

const void *list_item(const void *list, const RecordType *type, size_t index) {
        assert(index < list_length(list));
        return list_load(list).items + index * type->size;
}

void *list_push(void *list, const RecordType *type) {
        AnyList any = list_load(list);
        void *item = vector_make_room(&any.items, &any.n, &any.allocated, type->size, any.n);

        memcpy(list, &any, sizeof(any));
        return item;
}

int list_append_copy(void *list, const RecordType *type, const void *draft, size_t size) {
        void *item = list_push(list, type);

        assert(size == type->size);
        return item ? record_copy(type, item, draft) : -ENOMEM;
}

void list_clear(void *list, const RecordType *type) {
        AnyList any = list_load(list);

        for (size_t i = 0; i < any.n; i++)
                record_done(type, any.items + i * type->size);
        free(any.items);
        memset(list, 0, sizeof(any));
}

double field_number(const Field *field, const void *value) {
        switch (field->kind) {
        case FIELD_INT:
                return *(const int *) value;
        case FIELD_INT64:
                return (double) *(const int64_t *) value;
        case FIELD_UNSIGNED:
                return *(const unsigned *) value;
        case FIELD_UINT64:
                return (double) *(const uint64_t *) value;
        default:
                assert(field->kind == FIELD_REAL);
                return *(const double *) value;
        }
}

bool field_is_known(const Field *field, const void *value) {
        if (!field->nullable)
                return true;

        switch (field->kind) {
        case FIELD_INT:
        case FIELD_INT64:
        case FIELD_REAL:
                return field_number(field, value) >= 0;
        case FIELD_TEXT:
                return *(const char *const *) value;
        case FIELD_SET:
                return *(PackedSet *const *) value;
        default:
                return true;
        }
}

int record_set_text(const char **member, const char *text) {
        char escaped[TEXT_MAX];

        return replace_string((char **) member, text ? text_escape(text, escaped, sizeof(escaped)) : NULL);
}

static int list_copy_items(void *list, const RecordType *type, const void *drafts) {
        for (size_t i = 0; i < list_length(drafts); i++) {
                int r = list_append_copy(list, type, list_item(drafts, type, i), type->size);

                if (r < 0)
                        return r;
        }
        return 0;
}

static int field_copy(const Field *field, void *value, const void *draft) {
        static const size_t sizes[] = {
                [FIELD_BOOL] = sizeof(bool),         [FIELD_INT] = sizeof(int),         [FIELD_INT64] = sizeof(int64_t),
                [FIELD_UNSIGNED] = sizeof(unsigned), [FIELD_UINT64] = sizeof(uint64_t), [FIELD_REAL] = sizeof(double),
                [FIELD_WORD] = sizeof(unsigned),
        };

        switch (field->kind) {
        case FIELD_TEXT: {
                const char *text = *(const char *const *) draft;

                return record_set_text(value, text || field->nullable ? text : "");
        }
        case FIELD_SET:
                return packed_copy(value, *(PackedSet *const *) draft);
        case FIELD_RECORD:
                return record_copy(field->type, value, draft);
        case FIELD_LIST:
        case FIELD_COUNTS:
                return list_copy_items(value, field->type, draft);
        default:
                memcpy(value, draft, sizes[field->kind]);
                return 0;
        }
}

int record_copy(const RecordType *type, void *record, const void *draft) {
        RECORD_FOREACH_FIELD(field, type) {
                int r = field_copy(field, (char *) record + field->offset, field_value(field, draft));

                if (r < 0)
                        return r;
        }
        return 0;
}

void record_done(const RecordType *type, void *record) {
        RECORD_FOREACH_FIELD(field, type) {
                void *value = (char *) record + field->offset;

                if (field->kind == FIELD_TEXT)
                        free(*(char **) value);
                else if (field->kind == FIELD_SET)
                        free(*(PackedSet **) value);
                else if (field->kind == FIELD_RECORD)
                        record_done(field->type, value);
                else if (field->kind == FIELD_LIST || field->kind == FIELD_COUNTS)
                        list_clear(value, field->type);
        }
}
