/* SPDX-License-Identifier: MIT */
/* Messages go to the journal when standard error is connected to it, and to standard error otherwise. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

/* `fields` are further "NAME=value" journal fields, up to a NULL. A nonzero `error` is spelled out
 * after the message. All text is escaped. */
void log_full(int level, int error, const char *const fields[], const char *format, ...) _printf_(4, 5);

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
