/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "output.h"

#define WIDTH_DEFAULT 80
#define WIDTH_MIN 40
#define FINDING_INDENT "         "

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
        case STATE_STARVING:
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

Tone tone_of_service(const StatusService *service) {
        return status_service_is_starving(service) ? TONE_BAD : tone_of_state(service->state);
}

Tone tone_of_verdict(const Status *status) {
        Tone tone = status->summary.faults > 0 ? TONE_BAD : status->summary.pending > 0 ? TONE_WARNING : TONE_GOOD;

        FOREACH(service, status->services)
                if (service->threads > 0)
                        tone = MAX(tone, tone_of_service(service));
        return tone;
}

void print_finding(const StatusFinding *finding) {
        static const Tone tones[] = {
                [SEVERITY_WARNING] = TONE_WARNING, [SEVERITY_FAULT] = TONE_BAD, [SEVERITY_HINT] = TONE_PLAIN
        };
        char label[sizeof(FINDING_INDENT)];

        FORMAT(label, "%s" FINDING_INDENT, severity_name(finding->severity));
        print_folded(tones[finding->severity], label, "%s [%s]", finding->message, finding->code);
        print_folded(TONE_PLAIN, FINDING_INDENT, "%s", finding->advice);
}

static bool are_of_one_rule(const StatusFinding *a, const StatusFinding *b) {
        return a->rule && streq_ptr(a->rule, b->rule);
}

static bool are_alike(const StatusFinding *a, const StatusFinding *b) {
        return a->severity == b->severity && streq(a->code, b->code) && !streq(a->subject, b->subject);
}

/* A rule's findings stand together. */
size_t count_earlier_alike(const StatusFindings *findings, const StatusFinding *finding, size_t limit) {
        size_t n = 0;

        for (const StatusFinding *other = finding;
             n < limit && other > findings->items && are_of_one_rule(finding, other - 1); other--)
                n += are_alike(finding, other - 1);
        return n;
}

void print_later_alike(const StatusFindings *findings, const StatusFinding *finding) {
        size_t n = 0;

        for (const StatusFinding *other = finding + 1;
             other < findings->items + findings->n && are_of_one_rule(finding, other); other++)
                n += are_alike(finding, other);
        if (n > 0)
                print_folded(TONE_PLAIN, FINDING_INDENT, "The same goes for %zu more instance%s of %s.", n, plural(n),
                             finding->rule);
}
