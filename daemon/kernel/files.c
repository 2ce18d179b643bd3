/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "base/text.h"
#include "kernel/backend.h"

/* /proc/interrupts reaches hundreds of megabytes on the largest machines. */
#define TEXT_LIMIT (1024 * MIB)

/* Declares `path` from the caller's trailing arguments. One that is too long names no file. */
#define FORMAT_PATH(path, format)                                             \
        char path[PATH_MAX];                                                  \
        do {                                                                  \
                va_list arguments;                                            \
                va_start(arguments, format);                                  \
                if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX) \
                        (path)[0] = '\0';                                     \
                va_end(arguments);                                            \
        } while (false)

static int open_to_read(const Kernel *kernel, const char *path) {
        int fd = openat(kernel->fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

        return fd < 0 ? negative_errno() : fd;
}

static int read_value(const Kernel *kernel, const char *path, char *buffer, size_t size) {
        _cleanup_close_ int fd = open_to_read(kernel, path);
        ssize_t length;

        assert(size > 0);
        buffer[0] = '\0';
        if (fd < 0)
                return fact_from_result(fd);
        length = read(fd, buffer, size - 1);
        if (length < 0)
                return fact_from_result(negative_errno());
        while (length > 0 && (is_blank(buffer[length - 1]) || !buffer[length - 1]))
                length--;
        buffer[length] = '\0';
        return FACT_FOUND;
}

int read_all(int fd, size_t limit, char **ret, size_t *ret_size) {
        _cleanup_free_ char *text = NULL;
        size_t size = 0, allocated = 0;

        for (;;) {
                ssize_t length;

                if (size + 1 >= allocated) {
                        char *larger;

                        allocated = MAX(2 * allocated, 16384U);
                        larger = realloc(text, allocated);
                        if (!larger)
                                return -ENOMEM;
                        text = larger;
                }
                length = read(fd, text + size, allocated - size - 1);
                if (length < 0)
                        return negative_errno();
                if (length == 0)
                        break;
                size += length;
                if (size > limit)
                        return -EFBIG;
        }

        text[size] = '\0';
        *ret = TAKE_PTR(text);
        if (ret_size)
                *ret_size = size;
        return 0;
}

int kernel_read_value(const Kernel *kernel, char *buffer, size_t size, const char *format, ...) {
        FORMAT_PATH(path, format);
        return read_value(kernel, path, buffer, size);
}

static int load_file(const Kernel *kernel, const char *path, char **ret) {
        _cleanup_close_ int fd = open_to_read(kernel, path);

        return fd < 0 ? fd : read_all(fd, TEXT_LIMIT, ret, NULL);
}

int kernel_read_text(const Kernel *kernel, char **ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        return fact_from_result(load_file(kernel, path, ret));
}

int kernel_read_list(const Kernel *kernel, Set *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        char text[SET_TEXT_MAX];
        int r = read_value(kernel, path, text, sizeof(text));

        return r == FACT_FOUND ? fact_from_result(set_parse_list(text, ret)) : r;
}

int kernel_read_mask(const Kernel *kernel, Set *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        char text[SET_TEXT_MAX];
        int r = read_value(kernel, path, text, sizeof(text));

        return r == FACT_FOUND ? fact_from_result(set_parse_mask(text, ret)) : r;
}

int kernel_read_number(const Kernel *kernel, long *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        char text[32], *end;
        long value;
        int r = read_value(kernel, path, text, sizeof(text));

        if (r != FACT_FOUND)
                return r;
        value = strtol(text, &end, startswith(text, "0x") ? 16 : 10);
        if (end == text || *end)
                return FACT_ABSENT;
        *ret = value;
        return FACT_FOUND;
}

int kernel_read_link(const Kernel *kernel, char buffer[static PATH_MAX], const char *format, ...) {
        FORMAT_PATH(path, format);
        ssize_t length = readlinkat(kernel->fd, path, buffer, PATH_MAX - 1);

        buffer[MAX(length, 0)] = '\0';
        return length < 0 ? fact_from_result(negative_errno()) : FACT_FOUND;
}

int kernel_resolve(const Kernel *kernel, char buffer[static PATH_MAX], const char *format, ...) {
        FORMAT_PATH(path, format);
        char full[2 * PATH_MAX], resolved[PATH_MAX];

        buffer[0] = '\0';
        if (!realpath(FORMAT(full, "%s/%s", kernel->root, path), resolved))
                return fact_from_result(negative_errno());
        text_format(buffer, PATH_MAX, "%s", startswith(resolved, kernel->root) ?: resolved);
        return FACT_FOUND;
}

int kernel_stat(const Kernel *kernel, struct stat *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        return fstatat(kernel->fd, path, ret, AT_NO_AUTOMOUNT) < 0 ? fact_from_result(negative_errno()) : FACT_FOUND;
}

int kernel_open_directory(const Kernel *kernel, DIR **ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        _cleanup_close_ int fd = openat(kernel->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        DIR *directory = fd < 0 ? NULL : fdopendir(fd);

        if (!directory)
                return fact_from_result(negative_errno());
        fd = -1;
        *ret = directory;
        return FACT_FOUND;
}

int kernel_list(const Kernel *kernel, Strings *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        _cleanup_(closedirp) DIR *directory = NULL;
        int r = kernel_open_directory(kernel, &directory, "%s", path);

        if (r != FACT_FOUND)
                return r;
        DIRECTORY_FOREACH(entry, directory)
                if (entry->d_name[0] != '.' && strings_add(ret, entry->d_name) < 0)
                        return -ENOMEM;
        strings_sort(ret);
        return FACT_FOUND;
}

bool kernel_exists(const Kernel *kernel, const char *format, ...) {
        FORMAT_PATH(path, format);
        return faccessat(kernel->fd, path, F_OK, 0) == 0;
}

int kernel_open_file(const Kernel *kernel, const char *format, ...) {
        FORMAT_PATH(path, format);
        return open_to_read(kernel, path);
}

int kernel_load_file(const Kernel *kernel, char **ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        return load_file(kernel, path, ret);
}

int kernel_check_descriptors(const Kernel *kernel, unsigned n) {
        _cleanup_close_ int fd = -1;

        if (n == 0)
                return 0;
        fd = openat(kernel->fd, ".", O_PATH | O_CLOEXEC);
        return fd < 0 ? negative_errno() : kernel_check_descriptors(kernel, n - 1);
}

int kernel_open_confined(const Kernel *kernel, const char *path, int flags, mode_t mode) {
        return kernel->backend->open_confined(kernel, path, flags | O_CLOEXEC, mode);
}

int write_all(int fd, const char *text, size_t size) {
        while (size > 0) {
                ssize_t written = write(fd, text, size);

                if (written <= 0)
                        return negative_errno();
                text += written;
                size -= written;
        }
        return 0;
}

int kernel_overwrite(const Kernel *kernel, const char *path, const char *text) {
        _cleanup_close_ int fd = kernel_open_confined(kernel, path, O_WRONLY | O_NOCTTY, 0);

        return fd < 0 ? fd : kernel->backend->overwrite(fd, text, strlen(text));
}

int kernel_write_value(const Kernel *kernel, const char *value, const char *format, ...) {
        FORMAT_PATH(path, format);
        char line[SET_TEXT_MAX + 1];

        return kernel_overwrite(kernel, path, FORMAT(line, "%s\n", value));
}

static int open_parent(const Kernel *kernel, const char *path, bool create) {
        const char *name = last_component(path);
        char parent[PATH_MAX] = ".";

        if (name != path)
                FORMAT(parent, "%.*s", (int) (name - path - 1), path);
        if (create && name != path) {
                int r = kernel_make_directory(kernel, parent);

                if (r < 0)
                        return r;
        }
        return kernel_open_confined(kernel, parent, O_PATH | O_DIRECTORY, 0);
}

int kernel_make_directory(const Kernel *kernel, const char *path) {
        _cleanup_close_ int existing = kernel_open_confined(kernel, path, O_PATH | O_DIRECTORY, 0);
        _cleanup_close_ int parent = existing >= 0 ? -1 : open_parent(kernel, path, true);

        if (existing >= 0)
                return 0;
        if (parent < 0)
                return parent;
        return mkdirat(parent, last_component(path), 0755) < 0 && errno != EEXIST ? negative_errno() : 0;
}

static int replace_file(const Kernel *kernel, const char *path, const char *text, bool durable) {
        _cleanup_close_ int parent = open_parent(kernel, path, true), fd = -1;
        char temporary[NAME_MAX + 1];
        int r;

        if (parent < 0)
                return parent;
        FORMAT(temporary, ".%s.new", last_component(path));
        fd = openat(parent, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
        if (fd < 0)
                return negative_errno();
        r = write_all(fd, text, strlen(text));
        if (r >= 0 && (fchmod(fd, 0644) < 0 || (durable && fsync(fd) < 0) ||
                       renameat(parent, temporary, parent, last_component(path)) < 0))
                r = negative_errno();
        if (r < 0)
                unlinkat(parent, temporary, 0);
        return r;
}

int kernel_replace_file(const Kernel *kernel, const char *path, const char *text) {
        return replace_file(kernel, path, text, false);
}

int kernel_replace_file_durably(const Kernel *kernel, const char *path, const char *text) {
        _cleanup_close_ int parent = -1, folder = -1;
        int r = replace_file(kernel, path, text, true);

        if (r < 0)
                return r;
        parent = open_parent(kernel, path, false);
        if (parent < 0)
                return parent;
        folder = openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return folder < 0 || fsync(folder) < 0 ? negative_errno() : 0;
}

int kernel_remove(const Kernel *kernel, const char *path, int flags) {
        _cleanup_close_ int parent = open_parent(kernel, path, false);

        if (parent < 0)
                return parent;
        return unlinkat(parent, last_component(path), flags) < 0 ? negative_errno() : 0;
}
