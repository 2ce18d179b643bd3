/* SPDX-License-Identifier: MIT */
/* Messages go to the journal when standard error is connected to it, and to standard error otherwise. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

/* `fields` are further "NAME=value" journal fields, up to a NULL. A nonzero `error` is spelled out
 * after the message. All text is escaped. */
void log_full(int level, int error, const char *const fields[], const char *format, ...) _printf_(4, 5);

#define LOG_FIELDS_MAX 40

/* Room to put such fields together. A zeroed one is empty. A value that does not fit is cut. */
typedef struct LogFields {
        const char *list[LOG_FIELDS_MAX + 1];
        size_t n, used;
        char text[24576];
} LogFields;

/* A NULL value adds nothing. */
void log_fields_add(LogFields *fields, const char *name, const char *value);
void log_fields_addf(LogFields *fields, const char *format, ...) _printf_(2, 3);

#define log_debug(...) log_full(LOG_DEBUG, 0, NULL, __VA_ARGS__)
#define log_info(...) log_full(LOG_INFO, 0, NULL, __VA_ARGS__)
#define log_notice(...) log_full(LOG_NOTICE, 0, NULL, __VA_ARGS__)
#define log_warning(...) log_full(LOG_WARNING, 0, NULL, __VA_ARGS__)
#define log_error(...) log_full(LOG_ERR, 0, NULL, __VA_ARGS__)

/* These log and yield the error, so that a caller can return in the same statement. */
#define log_errno(level, error, ...)                          \
        ({                                                    \
                int error_ = (error);                         \
                log_full((level), error_, NULL, __VA_ARGS__); \
                error_;                                       \
        })
#define log_warning_errno(error, ...) log_errno(LOG_WARNING, error, __VA_ARGS__)
#define log_error_errno(error, ...) log_errno(LOG_ERR, error, __VA_ARGS__)
#define log_refusal(error, ...) (log_error(__VA_ARGS__), (error))
#define log_oom() log_refusal(-ENOMEM, "Out of memory.")
