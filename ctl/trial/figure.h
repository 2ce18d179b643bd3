/* SPDX-License-Identifier: MIT */
/* The last number in what a command has printed. */
#pragma once

#include "base/macro.h"

typedef struct Figure {
        double value;
        char unit[16];  /* The letters that are joined to it, as in "1.5ms". */
        char line[160]; /* It stood in this line, of which a long one has lost its start. */
} Figure;

/* This changes the text, which may hold any bytes, and has a NUL after them. Gives -ENODATA if there is no number,
 * and -ERANGE, with the line, if it is "nan", "inf" or too large to calculate with. */
int figure_find(char *text, size_t size, Figure *ret);
/* wrk, for one, goes from "990.2KB" to "1.01MB". Gives -EINVAL if the units are not known to be of one kind. */
int figure_convert(Figure *figure, const char *unit);
