/* SPDX-License-Identifier: MIT */
#include <libgen.h>

#include "kernel/files.h"
#include "rules/limits.h"
#include "rules/textfile.h"

int textfile_clean(char *text, size_t size, const char *path, Mistakes *mistakes) {
        static const struct {
                const char *typed, *meant;
        } substitutes[] = {
                { "\r\n", "\n" },         { "\r", "\n" },          { "\xef\xbb\xbf", "" }, /* byte order mark */
                { "\xe2\x80\x8b", "" },                                                    /* zero-width space */
                { "\xc2\xa0", " " },                                                       /* no-break space */
                { "\xe2\x80\x98", "'" },  { "\xe2\x80\x99", "'" }, { "\xe2\x80\x9c", "\"" },
                { "\xe2\x80\x9d", "\"" }, { "\xe2\x80\x93", "-" }, /* en dash */
        };
        unsigned line = 1;
        char *out = text, *line_start = text;

        for (const char *in = text; in < text + size;) {
                const char *rest = NULL;

                if (!*in)
                        return mistakes_add(mistakes, true, path, line,
                                            "a NUL byte: the file is in UTF-16, binary, or not written completely; "
                                            "save it as UTF-8");
                if (*in == '\r' || (unsigned char) *in >= 0x80)
                        FOREACH_ARRAY(substitute, substitutes)
                                if ((rest = startswith(in, substitute->typed))) {
                                        out = mempcpy(out, substitute->meant, strlen(substitute->meant));
                                        break;
                                }
                if (rest)
                        in = rest;
                else
                        *out++ = *in++;

                if (out > line_start && out[-1] == '\n') {
                        line_start = out;
                        line++;
                } else if (out - line_start > RULE_LINE_MAX)
                        return mistakes_add(mistakes, true, path, line, "the line is longer than the limit of %d bytes",
                                            RULE_LINE_MAX);
        }
        *out = '\0';
        return 1;
}

/* Returns 1 if the `size` bytes that were read of a regular file are all that its writer meant it to have. */
static int check_finished(WriteMonitor *monitor, int fd, const char *path, const struct stat *before, size_t size,
                          Mistakes *mistakes) {
        struct stat after;
        int r;

        /* A truncation shows in the file well before inotify reports it. The kernel holds the inode's lock from the one
         * to the other, and seeking a hole takes that lock. */
        (void) lseek(fd, 0, SEEK_HOLE);
        r = write_monitor_is_unfinished(monitor, path, before);
        if (r < 0)
                return r;
        if (r > 0)
                return mistakes_add(mistakes, true, path, 0,
                                    "another program is still writing the file; try again when it has finished");

        /* The writer may have finished since we read. */
        if (fstat(fd, &after) < 0)
                return mistakes_add_unreadable(mistakes, path, negative_errno());
        if (after.st_size != before->st_size || after.st_size > (off_t) size ||
            memcmp(&after.st_mtim, &before->st_mtim, sizeof(after.st_mtim)) != 0)
                return mistakes_add(mistakes, true, path, 0, "the file changed while it was being read; try again");
        return 1;
}

/* So that the making of a file that is absent now will be seen. */
static int watch_parent(WriteMonitor *monitor, const char *path) {
        char copy[PATH_MAX];

        return write_monitor_watch(monitor, dirname(FORMAT(copy, "%s", path)));
}

int textfile_read(WriteMonitor *monitor, const char *path, bool optional, Mistakes *mistakes, char **ret) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        _cleanup_free_ char *text = NULL;
        struct stat st;
        size_t size;
        int r;

        if (fd < 0 && errno == ENOENT && optional)
                return watch_parent(monitor, path);
        if (fd < 0 || fstat(fd, &st) < 0)
                return mistakes_add_unreadable(mistakes, path, negative_errno());
        /* A pipe's writer may be slow; one with no writer reads as empty. */
        (void) fcntl(fd, F_SETFL, 0);

        r = read_all(fd, RULE_FILE_SIZE_MAX, &text, &size);
        if (r == -EFBIG)
                return mistakes_add(mistakes, true, path, 0, "the file is larger than the limit of %zu MiB",
                                    RULE_FILE_SIZE_MAX >> 20);
        if (r < 0)
                return mistakes_add_unreadable(mistakes, path, r);
        if (S_ISREG(st.st_mode)) {
                r = check_finished(monitor, fd, path, &st, size, mistakes);
                if (r <= 0)
                        return r;
        }

        r = textfile_clean(text, size, path, mistakes);
        if (r > 0)
                *ret = TAKE_PTR(text);
        return r;
}

int folder_list(const char *folder, Strings *ret) {
        _cleanup_(closedirp) DIR *directory = opendir(folder);

        if (!directory)
                return negative_errno();
        DIRECTORY_FOREACH(entry, directory)
                if (entry->d_name[0] != '.' && strings_addf(ret, "%s/%s", folder, entry->d_name) < 0)
                        return -ENOMEM;
        strings_sort(ret);
        return 0;
}
