/* SPDX-License-Identifier: MIT */
/* What is wrong with a configuration. */
#pragma once

#include "base/vector.h"

/* Each reads "FILE:LINE: what is wrong". */
typedef struct Mistakes {
        Strings messages;
        size_t n;   /* also counts those past the limit on messages */
        bool grave; /* one of them could hide a ban */
} Mistakes;

/* A `line` of 0 means the file as a whole. */
int mistakes_add(Mistakes *mistakes, bool grave, const char *file, unsigned line, const char *format, ...)
        _printf_(5, 6);
/* A shortage of memory or descriptors is no fault of the file, and is returned instead. */
int mistakes_add_unreadable(Mistakes *mistakes, const char *path, int error);
void mistakes_done(Mistakes *mistakes);
