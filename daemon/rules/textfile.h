/* SPDX-License-Identifier: MIT */
/* Configuration files as people save and type them. */
#pragma once

#include "base/reason.h"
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
void mistakes_done(Mistakes *mistakes);

/* Returns 1 with the file's text, cleaned by textfile_clean(); 0 if it is absent or has earned a mistake. */
int textfile_read(const char *path, bool optional, Mistakes *mistakes, char **ret);
/* Drops byte order marks, and turns every kind of line end, quote, dash and space into the plain one.
 * Returns 1 if this is text. */
int textfile_clean(char *text, size_t size, const char *path, Mistakes *mistakes);

/* Cuts off a comment that follows a value. */
void cut_comment(char *line);
/* Strips blanks, and one pair of quotes around the whole. NULL if an opening quote is not closed. */
char *unquote(char *text);
/* Splits at blanks, as a shell would. */
int split_words(const char *text, Strings *ret, Reason *why);
