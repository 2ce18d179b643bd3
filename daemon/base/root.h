/* SPDX-License-Identifier: MIT */
/* The machine's files, or a tree that stands in for them. Paths are relative: "proc/stat". */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/set.h"
#include "base/vector.h"

typedef struct Root {
        int fd;
        char *path; /* absolute; empty for the machine itself */
        bool live;  /* the running kernel is behind these files */
        atomic_int *shortage;
} Root;

#define ROOT_CLOSED ((Root){ .fd = -1 })

/* A NULL path opens the machine itself. */
int root_open(Root *root, const char *path);
void root_done(Root *root);

/* Readers take a file that they cannot read for a fact that is not there. Whoever acts on such an
 * absence asks here first: this is the error, if a read has failed by a shortage since the last reset. */
int root_shortage(const Root *root);
void root_reset_shortage(const Root *root);

/* Reads one short value, without its trailing blanks. Returns the length. */
int root_read_value(const Root *root, char *buffer, size_t size, const char *format, ...) _printf_(4, 5);
int root_read_text(const Root *root, char **ret, const char *format, ...) _printf_(3, 4);
int root_read_list(const Root *root, Set *ret, const char *format, ...) _printf_(3, 4);
int root_read_mask(const Root *root, Set *ret, const char *format, ...) _printf_(3, 4);
/* Decimal, or hexadecimal after 0x. */
long root_read_number(const Root *root, long fallback, const char *format, ...) _printf_(3, 4);
int root_read_link(const Root *root, char buffer[static PATH_MAX], const char *format, ...) _printf_(3, 4);
/* Follows every link. The result starts with a slash and leaves out the root's own path. */
int root_resolve(const Root *root, char buffer[static PATH_MAX], const char *format, ...) _printf_(3, 4);
int root_stat(const Root *root, struct stat *ret, const char *format, ...) _printf_(3, 4);
bool root_exists(const Root *root, const char *format, ...) _printf_(2, 3);
int root_open_file(const Root *root, const char *format, ...) _printf_(2, 3);
/* Sorted, without dot files. A folder that cannot be read is empty. */
int root_list(const Root *root, Strings *ret, const char *format, ...) _printf_(3, 4);
int root_open_directory(const Root *root, DIR **ret, const char *format, ...) _printf_(3, 4);

/* No link in a tree can lead these out of it. */
int root_open_confined(const Root *root, const char *path, int flags, mode_t mode);
int root_write_value(const Root *root, const char *value, const char *format, ...) _printf_(3, 4);
/* Atomic. Creates the folders on the way. */
int root_replace_file(const Root *root, const char *path, const char *text);
int root_make_directory(const Root *root, const char *path);
int root_remove(const Root *root, const char *path, int flags);

/* Reads to the end, and adds a NUL. -EFBIG past `limit`. */
int read_all(int fd, size_t limit, char **ret, size_t *ret_size);

DEFINE_CLEANUP(DIR *, closedir)
#define DIRECTORY_FOREACH(entry, directory) for (struct dirent * entry; (directory) && (entry = readdir(directory));)
