/* SPDX-License-Identifier: MIT */
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "base/root.h"
#include "base/text.h"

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

int root_open(Root *root, const char *path) {
        _cleanup_free_ char *absolute = path ? realpath(path, NULL) : strdup("");
        _cleanup_free_ atomic_int *shortage = absolute ? calloc(1, sizeof(atomic_int)) : NULL;
        int fd;

        if (!shortage)
                return negative_errno();
        fd = open(path ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
                return negative_errno();
        if (streq(absolute, "/"))
                absolute[0] = '\0';
        *root = (Root){ .fd = fd, .path = TAKE_PTR(absolute), .live = !path, .shortage = TAKE_PTR(shortage) };
        return 0;
}

void root_done(Root *root) {
        closep(&root->fd);
        free(root->path);
        free(root->shortage);
        *root = ROOT_CLOSED;
}

int root_shortage(const Root *root) {
        return *root->shortage;
}

void root_reset_shortage(const Root *root) {
        *root->shortage = 0;
}

static int note_result(const Root *root, int r) {
        if (is_shortage(r))
                *root->shortage = r;
        return r;
}

static int open_to_read(const Root *root, const char *path) {
        int fd = openat(root->fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

        return fd < 0 ? note_result(root, negative_errno()) : fd;
}

static int read_value(const Root *root, const char *path, char *buffer, size_t size) {
        _cleanup_close_ int fd = open_to_read(root, path);
        ssize_t length;

        buffer[0] = '\0';
        if (fd < 0)
                return fd;
        length = read(fd, buffer, size - 1);
        if (length < 0)
                return note_result(root, negative_errno());
        while (length > 0 && (is_blank(buffer[length - 1]) || !buffer[length - 1]))
                length--;
        buffer[length] = '\0';
        return (int) length;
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

int root_read_value(const Root *root, char *buffer, size_t size, const char *format, ...) {
        FORMAT_PATH(path, format);
        return read_value(root, path, buffer, size);
}

int root_read_text(const Root *root, char **ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        _cleanup_close_ int fd = open_to_read(root, path);

        return fd < 0 ? fd : note_result(root, read_all(fd, TEXT_LIMIT, ret, NULL));
}

int root_read_list(const Root *root, Set *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        char text[SET_TEXT_MAX];
        int r = read_value(root, path, text, sizeof(text));

        return r < 0 ? r : set_parse_list(text, ret);
}

int root_read_mask(const Root *root, Set *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        char text[SET_TEXT_MAX];
        int r = read_value(root, path, text, sizeof(text));

        return r < 0 ? r : set_parse_mask(text, ret);
}

long root_read_number(const Root *root, long fallback, const char *format, ...) {
        FORMAT_PATH(path, format);
        char text[32], *end;
        long value;

        if (read_value(root, path, text, sizeof(text)) <= 0)
                return fallback;
        value = strtol(text, &end, startswith(text, "0x") ? 16 : 10);
        return *end ? fallback : value;
}

int root_read_link(const Root *root, char buffer[static PATH_MAX], const char *format, ...) {
        FORMAT_PATH(path, format);
        ssize_t length = readlinkat(root->fd, path, buffer, PATH_MAX - 1);

        buffer[MAX(length, 0)] = '\0';
        return length < 0 ? negative_errno() : 0;
}

int root_resolve(const Root *root, char buffer[static PATH_MAX], const char *format, ...) {
        FORMAT_PATH(path, format);
        char full[2 * PATH_MAX], resolved[PATH_MAX];

        if (!realpath(FORMAT(full, "%s/%s", root->path, path), resolved))
                return negative_errno();
        text_format(buffer, PATH_MAX, "%s", startswith(resolved, root->path) ?: resolved);
        return 0;
}

int root_stat(const Root *root, struct stat *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        return fstatat(root->fd, path, ret, AT_NO_AUTOMOUNT) < 0 ? negative_errno() : 0;
}

bool root_exists(const Root *root, const char *format, ...) {
        FORMAT_PATH(path, format);
        return faccessat(root->fd, path, F_OK, 0) == 0;
}

int root_open_file(const Root *root, const char *format, ...) {
        FORMAT_PATH(path, format);
        return open_to_read(root, path);
}

int root_open_directory(const Root *root, DIR **ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        _cleanup_close_ int fd = openat(root->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        *ret = fd < 0 ? NULL : fdopendir(fd);
        if (!*ret)
                return note_result(root, negative_errno());
        fd = -1;
        return 0;
}

int root_list(const Root *root, Strings *ret, const char *format, ...) {
        FORMAT_PATH(path, format);
        _cleanup_(closedirp) DIR *directory = NULL;

        if (root_open_directory(root, &directory, "%s", path) == -ENOMEM)
                return -ENOMEM;
        DIRECTORY_FOREACH(entry, directory)
                if (entry->d_name[0] != '.' && strings_add(ret, entry->d_name) < 0)
                        return -ENOMEM;
        strings_sort(ret);
        return 0;
}

int root_open_confined(const Root *root, const char *path, int flags, mode_t mode) {
        struct open_how how = { .flags = flags | O_CLOEXEC, .mode = mode, .resolve = RESOLVE_IN_ROOT };
        long fd;

        if (root->live)
                fd = openat(root->fd, path, flags | O_CLOEXEC, mode);
        else
                do /* EAGAIN: a rename somewhere raced with a ".." in the path. */
                        fd = syscall(SYS_openat2, root->fd, path, &how, sizeof(how));
                while (fd < 0 && errno == EAGAIN);
        return fd < 0 ? negative_errno() : (int) fd;
}

static int write_all(int fd, const char *text, size_t size) {
        while (size > 0) {
                ssize_t written = write(fd, text, size);

                if (written <= 0)
                        return negative_errno();
                text += written;
                size -= written;
        }
        return 0;
}

int root_write_value(const Root *root, const char *value, const char *format, ...) {
        FORMAT_PATH(path, format);
        _cleanup_close_ int fd = root_open_confined(root, path, O_WRONLY | O_NOCTTY, 0);
        char line[SET_TEXT_MAX + 1];
        size_t length = strlen(FORMAT(line, "%s\n", value));
        int r;

        if (fd < 0)
                return fd;
        r = write_all(fd, line, length);
        /* Cutting afterwards spares a tree's readers an empty file, and its filesystem a flush. */
        if (r >= 0 && !root->live && ftruncate(fd, (off_t) length) < 0)
                return negative_errno();
        return r;
}

static int open_parent(const Root *root, const char *path, bool create) {
        const char *name = last_component(path);
        char parent[PATH_MAX] = ".";

        if (name != path)
                FORMAT(parent, "%.*s", (int) (name - path - 1), path);
        if (create && name != path) {
                int r = root_make_directory(root, parent);

                if (r < 0)
                        return r;
        }
        return root_open_confined(root, parent, O_PATH | O_DIRECTORY, 0);
}

int root_make_directory(const Root *root, const char *path) {
        _cleanup_close_ int existing = root_open_confined(root, path, O_PATH | O_DIRECTORY, 0);
        _cleanup_close_ int parent = existing >= 0 ? -1 : open_parent(root, path, true);

        if (existing >= 0)
                return 0;
        if (parent < 0)
                return parent;
        return mkdirat(parent, last_component(path), 0755) < 0 && errno != EEXIST ? negative_errno() : 0;
}

int root_replace_file(const Root *root, const char *path, const char *text) {
        _cleanup_close_ int parent = open_parent(root, path, true), fd = -1;
        char temporary[NAME_MAX + 1];
        int r;

        if (parent < 0)
                return parent;
        FORMAT(temporary, ".%s.new", last_component(path));
        fd = openat(parent, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
        if (fd < 0)
                return negative_errno();
        r = write_all(fd, text, strlen(text));
        if (r >= 0 && (fchmod(fd, 0644) < 0 || renameat(parent, temporary, parent, last_component(path)) < 0))
                r = negative_errno();
        if (r < 0)
                unlinkat(parent, temporary, 0);
        return r;
}

int root_remove(const Root *root, const char *path, int flags) {
        _cleanup_close_ int parent = open_parent(root, path, false);

        if (parent < 0)
                return parent;
        return unlinkat(parent, last_component(path), flags) < 0 ? negative_errno() : 0;
}
