/* SPDX-License-Identifier: MIT */
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/root.h"
#include "rules/limits.h"
#include "rules/textfile.h"

#define WRITER_PATIENCE (500 * USEC_PER_MSEC)

int mistakes_add(Mistakes *mistakes, bool grave, const char *file, unsigned line, const char *format, ...) {
        char text[1024];
        va_list arguments;

        mistakes->grave |= grave;
        if (++mistakes->n > MISTAKES_MAX)
                return mistakes->n == MISTAKES_MAX + 1
                               ? strings_addf(&mistakes->messages, "%s: further mistakes are not shown", file)
                               : 0;

        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        return line > 0 ? strings_addf(&mistakes->messages, "%s:%u: %s", file, line, text)
                        : strings_addf(&mistakes->messages, "%s: %s", file, text);
}

void mistakes_done(Mistakes *mistakes) {
        strings_done(&mistakes->messages);
        *mistakes = (Mistakes){};
}

static bool looks_like_utf16(const char *text, size_t size) {
        return size >= 4 &&
               (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
                (text[0] && !text[1] && text[2] && !text[3]) || (!text[0] && text[1] && !text[2] && text[3]));
}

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

        if (looks_like_utf16(text, size))
                return mistakes_add(mistakes, true, path, 1, "the file is in UTF-16; save it as UTF-8");

        for (const char *in = text; in < text + size;) {
                const char *rest = NULL;

                if (!*in)
                        return mistakes_add(mistakes, true, path, line,
                                            "a NUL byte: this is a binary file, or was not written completely");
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

/* Network filesystems refuse a lease for reasons of their own. */
static bool is_on_local_filesystem(int fd) {
        static const uint32_t types[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                          OVERLAYFS_SUPER_MAGIC };
        struct statfs filesystem;

        if (fstatfs(fd, &filesystem) == 0)
                FOREACH_ARRAY(type, types)
                        if ((uint32_t) filesystem.f_type == *type)
                                return true;
        return false;
}

/* A file cut short may well parse, so ask the kernel: it refuses a read lease while anybody has the
 * file open for writing, and holds new writers back until we close it. Where no lease can be had at
 * all, as on somebody else's file, this gives the benefit of the doubt. */
static bool wait_for_writers(int fd) {
        /* A writer that comes meanwhile raises a signal, which must not be the deadly SIGIO. */
        if (!is_on_local_filesystem(fd) || fcntl(fd, F_SETSIG, SIGURG) < 0)
                return true;
        for (usec_t deadline = now() + WRITER_PATIENCE; fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
             usleep(10 * USEC_PER_MSEC))
                if (now() > deadline)
                        return false;
        return true;
}

static int note_unreadable(Mistakes *mistakes, const char *path, int error) {
        return is_shortage(error) ? error
                                  : mistakes_add(mistakes, true, path, 0, "cannot be read: %s", strerror(-error));
}

int textfile_read(const char *path, bool optional, Mistakes *mistakes, char **ret) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        _cleanup_free_ char *text = NULL;
        struct stat before, after;
        size_t size;
        int r;

        if (fd < 0)
                return errno == ENOENT && optional ? 0 : note_unreadable(mistakes, path, negative_errno());
        if (!wait_for_writers(fd))
                return mistakes_add(mistakes, true, path, 0,
                                    "another program is still writing the file; try again when it has finished");
        if (fstat(fd, &before) < 0)
                return note_unreadable(mistakes, path, negative_errno());
        /* A pipe's writer may be slow; one with no writer reads as empty. */
        (void) fcntl(fd, F_SETFL, 0);

        r = read_all(fd, RULE_FILE_SIZE_MAX, &text, &size);
        if (r == -EFBIG)
                return mistakes_add(mistakes, true, path, 0, "the file is larger than the limit of %zu MiB",
                                    RULE_FILE_SIZE_MAX >> 20);
        if (r < 0)
                return note_unreadable(mistakes, path, r);
        if (S_ISREG(before.st_mode) && fstat(fd, &after) == 0 && after.st_size != before.st_size)
                return mistakes_add(mistakes, true, path, 0, "the file changed while it was being read; try again");

        r = textfile_clean(text, size, path, mistakes);
        if (r > 0)
                *ret = TAKE_PTR(text);
        return r;
}

/* Without a blank before it, the sign may belong to a path, or be meant as a separator ("0;2"). */
static bool starts_comment(const char *line, const char *p, bool in_path) {
        const char *next = p + 1 + strspn(p + 1, WHITESPACE);

        if (p == line || is_blank(p[-1]))
                return true;
        if (in_path)
                return false;
        return *p == '#' || !*next || (next > p + 1 && !is_digit(*next));
}

void cut_comment(char *line) {
        bool in_path = false;

        for (char *p = line; *p; p++) {
                char *closing =
                        (*p == '"' || *p == '\'') && (p == line || strchr(" \t=:[", p[-1])) ? strchr(p + 1, *p) : NULL;

                if (closing)
                        p = closing;
                else if (*p == '/')
                        in_path = true;
                else if ((*p == '#' || *p == ';') && starts_comment(line, p, in_path)) {
                        *p = '\0';
                        return;
                }
        }
}

char *unquote(char *text) {
        char *closing;

        text = strip(text);
        if (text[0] != '"' && text[0] != '\'')
                return text;
        closing = strchr(text + 1, text[0]);
        if (!closing)
                return NULL;
        if (closing[1])
                return text;
        *closing = '\0';
        return strip(text + 1);
}

int split_words(const char *text, Strings *ret, Reason *why) {
        _cleanup_free_ char *word = malloc(strlen(text) + 1);

        if (!word)
                return -ENOMEM;
        for (const char *p = text; *(p += strspn(p, WHITESPACE));) {
                char *end = word, quote = 0;

                for (; *p && (quote || !is_blank(*p)); p++)
                        if (quote ? *p == quote : *p == '"' || *p == '\'')
                                quote = (char) (quote ? '\0' : *p);
                        else if (!quote && p[0] == '\\' && p[1])
                                *end++ = *++p;
                        else
                                *end++ = *p;
                if (quote)
                        return reason_invalid(why, "expected a closing quote");
                *end = '\0';
                if (strings_add(ret, word) < 0)
                        return -ENOMEM;
        }
        return 0;
}
