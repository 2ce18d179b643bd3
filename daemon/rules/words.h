/* SPDX-License-Identifier: MIT */
/* Comments, quotes and blanks within one line. */
#pragma once

#include "base/reason.h"
#include "base/vector.h"

/* Cuts off a comment that follows a value. */
void cut_comment(char *line);
/* Strips blanks, and one pair of quotes around the whole. NULL if an opening quote is not closed. */
char *unquote(char *text);
/* Splits at blanks, as a shell would. */
int split_words(const char *text, Strings *ret, Reason *why);
