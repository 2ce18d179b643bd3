/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "output.h"

#define WIDTH_DEFAULT 80
#define WIDTH_MIN 40

/* While a pager runs, standard output is a pipe, and this variable says that a terminal is behind it. */
#define PAGING "NUMATUNE_PAGING"

bool output_is_terminal(void) {
        return (isatty(STDOUT_FILENO) || getenv(PAGING)) && !streq(getenv("TERM") ?: "dumb", "dumb");
}

bool output_has_colours(void) {
        return output_is_terminal() && isempty(getenv("NO_COLOR"));
}

int output_width(void) {
        struct winsize size;
        uint64_t width;

        if (parse_unsigned(getenv("COLUMNS") ?: "", 10000, &width) < 0)
                width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) >= 0 && size.ws_col > 0 ? size.ws_col : WIDTH_DEFAULT;
        return MAX((int) width, WIDTH_MIN);
}

void output_begin(Ctl *ctl) {
        const char *pager = getenv("PAGER") ?: "if command -v less >/dev/null; then exec less; else exec cat; fi";
        char width[16];
        int ends[2];

        if (ctl->no_pager || ctl->json || ctl->pager > 0 || !output_is_terminal() || isempty(pager) ||
            streq(pager, "cat") || pipe2(ends, O_CLOEXEC) < 0)
                return;
        fflush(stdout);
        ctl->pager = fork();
        if (ctl->pager == 0) {
                dup2(ends[0], STDIN_FILENO);
                setenv("LESS", "FRXMK", false);
                /* Under sudo, a pager's shell escape would be a root shell. */
                setenv("LESSSECURE", "1", false);
                execl("/bin/sh", "sh", "-c", pager, (char *) NULL);
                _exit(EXIT_FAILURE);
        }
        if (ctl->pager > 0) {
                setenv("COLUMNS", FORMAT(width, "%d", output_width()), true);
                setenv(PAGING, "1", true);
                signal(SIGPIPE, SIG_IGN);
                dup2(ends[1], STDOUT_FILENO);
        }
        close(ends[0]);
        close(ends[1]);
}

void output_end(Ctl *ctl) {
        if (ctl->pager <= 0)
                return;
        fflush(stdout);
        close(STDOUT_FILENO);
        waitpid(TAKE(ctl->pager, 0), NULL, 0);
}

const char *tone_on(Tone tone) {
        static const char *const sequences[] = { "", "\033[32m", "\033[33m", "\033[1;31m", "\033[1m" };

        return output_has_colours() ? sequences[tone] : "";
}

const char *tone_off(void) {
        return output_has_colours() ? "\033[0m" : "";
}

Tone tone_of_state(PlacementState state) {
        switch (state) {
        case STATE_ALIGNED:
        case STATE_PLACED:
                return TONE_GOOD;
        case STATE_REMOTE:
        case STATE_CONTESTED:
        case STATE_CONFLICT:
                return TONE_BAD;
        case STATE_UNRESOLVED:
        case STATE_PENDING:
        case STATE_SPILLED:
        case STATE_REFUSED:
        case STATE_NO_ROOM:
        case STATE_RESTART_NEEDED:
                return TONE_WARNING;
        default:
                return TONE_PLAIN;
        }
}

/* How much of the text goes on a line. */
static size_t line_length(const char *text, size_t room) {
        const char *blank, *comma;

        assert(text);

        if (strnlen(text, room + 1) <= room)
                return strlen(text);
        blank = memrchr(text, ' ', room + 1);
        if (blank)
                return blank - text;
        /* A path stays whole, so that it can be copied; a list of CPUs need not. */
        comma = memrchr(text, ',', room);
        return comma ? (size_t) (comma + 1 - text) : strcspn(text, " ");
}

void print_folded(Tone tone, const char *label, const char *format, ...) {
        _cleanup_free_ char *text = NULL;
        size_t indent = strlen(label), room = MAX(output_width() - (int) indent, WIDTH_MIN / 2);
        va_list arguments;
        int r;

        va_start(arguments, format);
        r = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (r < 0) {
                text = NULL;
                return;
        }

        /* With no label, the tone is the text's. */
        printf("%s%s%s", tone_on(tone), label, indent > 0 ? tone_off() : "");
        for (const char *p = text; *p;) {
                size_t length = line_length(p, room);

                printf("%*s%.*s", p == text ? 0 : (int) indent, "", (int) length, p);
                p += length + strspn(p + length, " ");
                if (*p)
                        putchar('\n');
        }
        printf("%s\n", indent > 0 ? "" : tone_off());
}

void print_finding(const StatusFinding *finding) {
        bool fault = finding->severity == SEVERITY_FAULT;

        print_folded(fault ? TONE_BAD : TONE_WARNING, fault ? "fault    " : "warning  ", "%s [%s]", finding->message,
                     finding->code);
        print_folded(TONE_PLAIN, "         ", "%s", finding->advice);
}
