/* SPDX-License-Identifier: MIT */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <stdarg.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/log.h"
#include "base/text.h"

/* Enough for any name and its "=", without which the journal refuses the whole entry. */
#define FIELD_ROOM_MIN 128

void log_fields_addf(LogFields *fields, const char *format, ...) {
        char *field = fields->text + fields->used;
        size_t room = sizeof(fields->text) - fields->used;
        va_list arguments;

        if (fields->n == LOG_FIELDS_MAX || room < FIELD_ROOM_MIN)
                return;
        va_start(arguments, format);
        vsnprintf(field, room, format, arguments);
        va_end(arguments);

        fields->list[fields->n++] = field;
        fields->used += strlen(field) + 1;
}

void log_fields_add(LogFields *fields, const char *name, const char *value) {
        if (value)
                log_fields_addf(fields, "%s=%s", name, value);
}

static bool stderr_is_journal(void) {
        const char *stream = getenv("JOURNAL_STREAM");
        char ours[48];
        struct stat st;

        /* A container may inherit the stream and lack the socket, and libsystemd then drops messages in silence. */
        return stream && fstat(STDERR_FILENO, &st) == 0 &&
               streq(stream, FORMAT(ours, "%ju:%ju", (uintmax_t) st.st_dev, (uintmax_t) st.st_ino)) &&
               access("/run/systemd/journal/socket", F_OK) == 0;
}

static int send_to_journal(int level, const char *message, const char *const fields[]) {
        struct iovec vector[LOG_FIELDS_MAX + 2];
        char text[32768], *end = text;
        int n = 0;

        vector[n++].iov_base = text_format(end, sizeof(text), "MESSAGE=%s", message);
        end += strlen(end) + 1;
        vector[n++].iov_base = text_format(end, FIELD_ROOM_MIN, "PRIORITY=%d", level);
        end += strlen(end) + 1;
        for (; fields && *fields && n < (int) ELEMENTSOF(vector) && end + FIELD_ROOM_MIN < text + sizeof(text);
             fields++) {
                vector[n++].iov_base = text_escape(*fields, end, text + sizeof(text) - end);
                end += strlen(end) + 1;
        }

        for (int i = 0; i < n; i++)
                vector[i].iov_len = strlen(vector[i].iov_base);
        return sd_journal_sendv(vector, n);
}

void log_full(int level, int error, const char *const fields[], const char *format, ...) {
        char raw[2000], message[2000];
        va_list arguments;

        if (level == LOG_DEBUG && !getenv("NUMATUNE_DEBUG"))
                return;

        va_start(arguments, format);
        vsnprintf(raw, sizeof(raw), format, arguments);
        va_end(arguments);
        if (error != 0)
                APPEND(raw, ": %s", strerror(abs(error)));
        text_escape(raw, message, sizeof(message));

        if (!stderr_is_journal() || send_to_journal(level, message, fields) < 0)
                fprintf(stderr, "%s\n", message);
}
