/* SPDX-License-Identifier: MIT */
/* The kernel's files. Paths are relative to the root: "proc/stat". */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/set.h"
#include "base/vector.h"
#include "kernel/kernel.h"

#define _reader_(format_index) _must_check_ _printf_(format_index, format_index + 1)

/* These return FACT_ABSENT, FACT_FOUND or a shortage. */

/* One short value, without its trailing blanks. An empty file is found. */
int kernel_read_value(const Kernel *kernel, char *buffer, size_t size, const char *format, ...) _reader_(4);
int kernel_read_text(const Kernel *kernel, char **ret, const char *format, ...) _reader_(3);
int kernel_read_list(const Kernel *kernel, Set *ret, const char *format, ...) _reader_(3);
int kernel_read_mask(const Kernel *kernel, Set *ret, const char *format, ...) _reader_(3);
/* Decimal, or hexadecimal after 0x. */
int kernel_read_number(const Kernel *kernel, long *ret, const char *format, ...) _reader_(3);
int kernel_read_link(const Kernel *kernel, char buffer[static PATH_MAX], const char *format, ...) _reader_(3);
/* Follows every link. The result starts with a slash and leaves out the root's own path. */
int kernel_resolve(const Kernel *kernel, char buffer[static PATH_MAX], const char *format, ...) _reader_(3);
int kernel_stat(const Kernel *kernel, struct stat *ret, const char *format, ...) _reader_(3);
int kernel_open_directory(const Kernel *kernel, DIR **ret, const char *format, ...) _reader_(3);
/* Adds a folder's names, less its dot files, and sorts them. */
int kernel_list(const Kernel *kernel, Strings *ret, const char *format, ...) _reader_(3);

bool kernel_exists(const Kernel *kernel, const char *format, ...) _printf_(2, 3);

/* The rest return plain -errno. These two are for callers that must know why a file cannot be read. */
int kernel_open_file(const Kernel *kernel, const char *format, ...) _reader_(2);
int kernel_load_file(const Kernel *kernel, char **ret, const char *format, ...) _reader_(3);
/* Whether `n` more files could be open at once, for a library that would not tell if they cannot. */
int kernel_check_descriptors(const Kernel *kernel, unsigned n);

/* No link in a tree can lead these out of it. */
int kernel_open_confined(const Kernel *kernel, const char *path, int flags, mode_t mode);
int kernel_write_value(const Kernel *kernel, const char *value, const char *format, ...) _printf_(3, 4);
/* Atomic. Creates the folders on the way. */
int kernel_replace_file(const Kernel *kernel, const char *path, const char *text);
/* The same, and it outlasts a power cut. This waits for the disk. */
int kernel_replace_file_durably(const Kernel *kernel, const char *path, const char *text);
int kernel_make_directory(const Kernel *kernel, const char *path);
int kernel_remove(const Kernel *kernel, const char *path, int flags);

/* Reads to the end, and adds a NUL. -EFBIG past `limit`. */
int read_all(int fd, size_t limit, char **ret, size_t *ret_size);

DEFINE_CLEANUP(DIR *, closedir)
/* A NULL folder is empty. */
#define DIRECTORY_FOREACH(entry, directory) for (struct dirent * entry; (directory) && (entry = readdir(directory));)
