/* SPDX-License-Identifier: MIT */
/* The language of irqbalance's control socket. */
#pragma once

#include "status/status.h"

#define REQUEST_MAX 16384

typedef enum RequestKind {
        REQUEST_UNKNOWN,
        REQUEST_STATS,
        REQUEST_SETUP,
        REQUEST_SET,
} RequestKind;

typedef struct Request {
        RequestKind kind;
        const char *setting; /* as the daemon's Set method names it */
        char value[REQUEST_MAX];
} Request;

void request_parse(const char *text, Request *ret);
void reply_write_stats(FILE *file, const Status *status);
void reply_write_setup(FILE *file, const Status *status);
