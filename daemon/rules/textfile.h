/* SPDX-License-Identifier: MIT */
/* Configuration files as people save and type them. */
#pragma once

#include "base/reason.h"
#include "rules/mistakes.h"
#include "rules/write-monitor.h"

/* Returns 1 with the file's text, cleaned by textfile_clean(); 0 if it is absent or has earned a mistake. The monitor
 * may be NULL. */
int textfile_read(WriteMonitor *monitor, const char *path, bool optional, Mistakes *mistakes, char **ret);
/* Drops byte order marks, and turns every kind of line end, quote, dash and space into the plain one.
 * Returns 1 if this is text. */
int textfile_clean(char *text, size_t size, const char *path, Mistakes *mistakes);

/* The paths of what is in a folder, sorted, and without dot files. */
int folder_list(const char *folder, Strings *ret);
