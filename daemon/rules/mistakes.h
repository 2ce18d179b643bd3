/* SPDX-License-Identifier: MIT */
/* What is wrong with a configuration. */
#pragma once

#include "base/vector.h"

/* A message in its parts, for programs. */
typedef struct MistakeDetail {
        char *file;
        unsigned line; /* 0 for the file as a whole */
        char *key;     /* NULL if it concerns no one key */
        char *problem;
} MistakeDetail;

/* Each message reads "FILE:LINE: what is wrong". */
typedef struct Mistakes {
        Strings messages;
        VECTOR(MistakeDetail) details; /* like `messages` */
        size_t n;                      /* also counts those past the limit on messages */
        bool grave;                    /* one of them could hide a ban */
} Mistakes;

/* A `line` of 0 means the file as a whole. The key may be NULL. */
int mistakes_add_for_key(Mistakes *mistakes, bool grave, const char *file, unsigned line, const char *key,
                         const char *format, ...) _printf_(6, 7);
#define mistakes_add(mistakes, grave, file, line, ...) \
        mistakes_add_for_key((mistakes), (grave), (file), (line), NULL, __VA_ARGS__)
/* A shortage of memory or descriptors is no fault of the file, and is returned instead. */
int mistakes_add_unreadable(Mistakes *mistakes, const char *path, int error);
void mistakes_done(Mistakes *mistakes);
