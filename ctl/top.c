/* SPDX-License-Identifier: MIT */
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdarg.h>

#include "output.h"
#include "source.h"

#define REFRESH (2 * USEC_PER_SEC)
#define BAR_WIDTH 8
#define CELL_WIDTH (BAR_WIDTH + 12)

/* Draws a page that may be longer than the terminal. */
typedef struct Screen {
        int row; /* of the page */
        int column, scroll;
        bool colours;
} Screen;

static void put(Screen *screen, Tone tone, const char *format, ...) _printf_(3, 4);

static void put(Screen *screen, Tone tone, const char *format, ...) {
        /* Trouble has to stand out without colour too. */
        attr_t attributes = (screen->colours    ? COLOR_PAIR(tone)
                             : tone == TONE_BAD ? A_REVERSE
                                                : 0) |
                            (tone >= TONE_BAD ? A_BOLD : 0);
        int y = screen->row - screen->scroll;
        char text[512];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        if (y >= 0 && y < LINES - 1 && screen->column < COLS) {
                attrset(attributes);
                mvaddnstr(y, screen->column, text, COLS - screen->column);
        }
        screen->column += (int) strlen(text);
}

static void next_row(Screen *screen) {
        screen->row++;
        screen->column = 0;
}

static Set cpus_with_remote_work(json_object *report) {
        Set cpus = {};

        FIELD_FOREACH(irq, report, "irqs")
                if (tone_of_state(field_text(irq, "state")) == TONE_BAD || field_is(irq, "code", "spilled")) {
                        Set mask = field_set(irq, "current");
                        int effective = (int) field_int(irq, "effective");

                        set_add(&cpus,
                                field(irq, "effective") && set_has(&mask, effective) ? effective : set_first(mask));
                }
        return cpus;
}

static void draw_node(Screen *screen, json_object *report, json_object *node, const Set *remote) {
        Set cpus = field_set(node, "cpus");
        /* On a large machine, each bar shrinks to one character. */
        bool compact = (int) field_length(report, "cpus") / MAX(COLS / CELL_WIDTH, 1) > LINES / 2;

        put(screen, TONE_HEADING, "Node %d", (int) field_int(node, "node"));
        put(screen, TONE_PLAIN, "  CPUs %s  %s free of %s  misses %s", format_cpus(node, "cpus", SCRATCH),
            FORMAT_BYTES(field_int(node, "free_bytes")), FORMAT_BYTES(field_int(node, "memory_bytes")),
            format_rate(node, "numa_miss_rate", SCRATCH));
        next_row(screen);

        FIELD_FOREACH(cpu, report, "cpus") {
                int id = (int) field_int(cpu, "cpu");
                double load = MIN(field_real(cpu, "irq_load"), 1);
                Tone tone = set_has(remote, id) ? TONE_BAD : load > 0.8 ? TONE_WARNING : TONE_GOOD;

                if (!set_has(&cpus, id))
                        continue;
                if (screen->column + (compact ? 1 : CELL_WIDTH) > COLS)
                        next_row(screen);
                if (compact) {
                        put(screen, tone, "%c", "_.:-=+*%#"[(int) (load * 7.99 + (load > 0.01))]);
                        continue;
                }
                put(screen, tone == TONE_BAD ? tone : TONE_PLAIN, "%4d[", id);
                put(screen, tone, "%-*.*s", BAR_WIDTH, (int) (load * BAR_WIDTH + 0.9), "||||||||");
                put(screen, TONE_PLAIN, "%3.0f%%]  ", load * 100);
        }
        if (screen->column > 0)
                next_row(screen);
}

static int compare_rates(const void *a, const void *b) {
        json_object *x = *(json_object *const *) a, *y = *(json_object *const *) b;

        return COMPARE(field_real(y, "rate"), field_real(x, "rate"))
                       ?: strcmp(field_text(x, "id"), field_text(y, "id"));
}

static void draw_devices(Screen *screen, json_object *report) {
        json_object_array_sort(field(report, "devices"), compare_rates);
        put(screen, TONE_HEADING, "%-18s %4s  %-15s %5s %9s %6s  %s", "DEVICE", "NODE", "CPUS", "IRQS", "RATE", "LOCAL",
            "STATE");
        next_row(screen);
        FIELD_FOREACH(device, report, "devices") {
                Tone tone = tone_of_state(field_text(device, "state"));

                if (!device_is_notable(device))
                        continue;
                put(screen, tone == TONE_BAD ? tone : TONE_PLAIN, "%-18.18s %4s  %-15s %5d %9s %6s  ",
                    field_text(device, "name"), json_object_get_string(field(device, "node")) ?: "-",
                    format_cpus(device, "cpus", SCRATCH), (int) field_int(device, "irqs"),
                    format_rate(device, "rate", SCRATCH), format_share(device, "local_share", SCRATCH));
                put(screen, tone, "%s", field_text(device, "state"));
                next_row(screen);
        }
}

static void draw_services(Screen *screen, json_object *report) {
        put(screen, TONE_HEADING, "%-24s %-15s %7s %7s %6s  %s", "SERVICE", "CPUS", "THREADS", "REMOTE", "LOCAL",
            "STATE");
        next_row(screen);
        FIELD_FOREACH(service, report, "services") {
                int remote = (int) field_int(service, "threads_off_node");

                put(screen, remote > 0 ? TONE_BAD : TONE_PLAIN, "%-24.24s %-15s %7d %7d %6s  ",
                    field_text(service, "title"), format_cpus(service, "cpus", SCRATCH),
                    (int) field_int(service, "threads"), remote,
                    format_share(field(service, "memory"), "local_share", SCRATCH));
                put(screen, tone_of_state(field_text(service, "state")), "%s", field_text(service, "state"));
                next_row(screen);
        }
}

static void draw(Screen *screen, json_object *report) {
        Set remote = cpus_with_remote_work(report);
        char footer[128];

        erase();
        screen->row = screen->column = 0;
        put(screen, field_int(field(report, "summary"), "faults") > 0 ? TONE_BAD : TONE_GOOD, "%s",
            field_text(report, "verdict"));
        screen->row++;
        next_row(screen);
        FIELD_FOREACH(node, report, "nodes")
                draw_node(screen, report, node, &remote);
        if (field_length(report, "services") > 0) {
                next_row(screen);
                draw_services(screen, report);
        }
        next_row(screen);
        draw_devices(screen, report);

        attrset(A_REVERSE);
        mvaddnstr(LINES - 1, 0, FORMAT(footer, " q quits, arrows scroll | daemon: %s ", field_text(report, "mode")),
                  COLS - 1);
        refresh();
}

static Screen open_screen(void) {
        Screen screen = { .colours = has_colors() && isempty(getenv("NO_COLOR")) };

        cbreak();
        noecho();
        keypad(stdscr, true);
        curs_set(0);
        if (screen.colours) {
                start_color();
                use_default_colors();
                init_pair(TONE_GOOD, COLOR_GREEN, -1);
                init_pair(TONE_WARNING, COLOR_YELLOW, -1);
                init_pair(TONE_BAD, COLOR_RED, -1);
                init_pair(TONE_HEADING, -1, -1);
        }
        return screen;
}

int verb_top(Ctl *ctl) {
        SCREEN *terminal;
        int r, key = 0;

        if (ctl->json)
                return verb_status(ctl);
        if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
                return log_refusal(EXIT_FAILURE, "'top' needs a terminal. In a script, use 'status' or 'metrics'.");
        r = source_fetch(ctl, false);
        if (r < 0)
                return EXIT_FAILURE;
        terminal = newterm(NULL, stdout, stdin);
        if (!terminal)
                return log_refusal(EXIT_FAILURE, "The terminal type '%s' is unknown; set TERM.", getenv("TERM") ?: "");

        Screen screen = open_screen();
        for (usec_t due = now() + REFRESH / 2; key != 'q' && r >= 0 && isatty(STDIN_FILENO);) {
                draw(&screen, ctl->report);
                timeout((int) ((due - MIN(due, now())) / USEC_PER_MSEC) + 1);
                key = getch();
                screen.scroll += key == KEY_DOWN    ? 1
                                 : key == KEY_UP    ? -1
                                 : key == KEY_NPAGE ? LINES - 2
                                 : key == KEY_PPAGE ? 2 - LINES
                                                    : 0;
                screen.scroll = MAX(MIN(screen.scroll, screen.row - (LINES - 1)), 0);
                if (now() >= due) {
                        r = source_fetch(ctl, false);
                        due = now() + REFRESH;
                }
        }
        endwin();
        delscreen(terminal);
        return r < 0 ? log_refusal(EXIT_FAILURE, "Lost sight of the host; 'numatunectl status' may say why.")
                     : EXIT_SUCCESS;
}
