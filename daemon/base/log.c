/* SPDX-License-Identifier: MIT */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <stdarg.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/log.h"
#include "base/text.h"

#define FIELDS_MAX 8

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
        char texts[FIELDS_MAX][2048];
        struct iovec vector[FIELDS_MAX];
        int n = 2;

        FORMAT(texts[0], "MESSAGE=%s", message);
        FORMAT(texts[1], "PRIORITY=%d", level);
        for (; fields && *fields && n < FIELDS_MAX; fields++, n++)
                text_escape(*fields, texts[n], sizeof(texts[n]));
        for (int i = 0; i < n; i++)
                vector[i] = (struct iovec){ texts[i], strlen(texts[i]) };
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
