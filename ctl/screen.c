/* SPDX-License-Identifier: MIT */
#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

#include "screen.h"

/* Curses needs the user's locale, but only while it draws; see main(). */
static void use_user_locale(bool wanted) {
        setlocale(LC_CTYPE, wanted ? "" : "C");
}

int screen_open(Screen *screen) {
        use_user_locale(true);
        *screen = (Screen){ newterm(NULL, stdout, stdin) };
        use_user_locale(false);
        if (!screen->terminal)
                return -ENOTTY;

        cbreak();
        noecho();
        keypad(stdscr, true);
        curs_set(0);
        screen->colours = has_colors() && isempty(getenv("NO_COLOR"));
        if (screen->colours) {
                start_color();
                use_default_colors();
                init_pair(TONE_GOOD, COLOR_GREEN, -1);
                init_pair(TONE_WARNING, COLOR_YELLOW, -1);
                init_pair(TONE_BAD, COLOR_RED, -1);
                init_pair(TONE_HEADING, -1, -1);
        }
        return 0;
}

void screen_close(Screen *screen) {
        endwin();
        delscreen(TAKE_PTR(screen->terminal));
}

static attr_t attributes_of(const Screen *screen, Tone tone) {
        attr_t weight = tone >= TONE_BAD ? A_BOLD : A_NORMAL;

        if (screen->colours)
                return COLOR_PAIR(tone) | weight;
        /* Trouble has to stand out without colour too. */
        return tone == TONE_BAD ? A_REVERSE | weight : weight;
}

/* Steps over one character of UTF-8. One that the locale cannot show becomes a question mark. */
static wchar_t next_character(const char **text) {
        size_t length = 1;
        wchar_t character;

        while (((*text)[length] & 0xc0) == 0x80)
                length++;
        if (mbrtowc(&character, *text, length, &(mbstate_t){}) != length || wcwidth(character) < 0)
                character = L'?';
        *text += length;
        return character;
}

/* Stops short of the column `end`. */
static void put_text(Screen *screen, Tone tone, const char *text, int end) {
        int y = screen->row - screen->scroll;

        attrset(attributes_of(screen, tone));
        while (*text) {
                wchar_t character = next_character(&text);
                int next = screen->column + wcwidth(character);

                if (next > end)
                        return;
                if (y >= 0 && y < LINES - 1 && next <= COLS)
                        mvaddnwstr(y, screen->column, &character, 1);
                screen->column = next;
        }
}

void screen_put(Screen *screen, Tone tone, const char *format, ...) {
        char text[512];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        put_text(screen, tone, text, INT_MAX);
}

void screen_put_cell(Screen *screen, Tone tone, int width, const char *text) {
        int end = screen->column + width;

        put_text(screen, tone, text, end);
        screen_put(screen, tone, "%*s", end - screen->column, "");
}

void screen_next_row(Screen *screen) {
        screen->row++;
        screen->column = 0;
}

void screen_begin_page(Screen *screen) {
        use_user_locale(true);
        erase();
        screen->row = screen->column = 0;
}

void screen_end_page(Screen *screen, const char *footer) {
        attrset(A_REVERSE);
        mvaddnstr(LINES - 1, 0, footer, COLS - 1);
        refresh();
        use_user_locale(false);
}

static int rows_scrolled_by(int key) {
        switch (key) {
        case KEY_DOWN:
                return 1;
        case KEY_UP:
                return -1;
        case KEY_NPAGE:
                return LINES - 2;
        case KEY_PPAGE:
                return 2 - LINES;
        default:
                return 0;
        }
}

int screen_read_key(Screen *screen, usec_t deadline) {
        usec_t time = now();
        int key;

        timeout((int) ((deadline - MIN(deadline, time)) / USEC_PER_MSEC) + 1);
        /* It repaints the screen if the terminal is resized meanwhile. */
        use_user_locale(true);
        key = getch();
        use_user_locale(false);

        screen->scroll += rows_scrolled_by(key);
        screen->scroll = MAX(MIN(screen->scroll, screen->row - (LINES - 1)), 0);
        return key;
}
