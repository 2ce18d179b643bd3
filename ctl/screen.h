/* SPDX-License-Identifier: MIT */
/* A page of text on a curses terminal. The page may be longer than the terminal, and scrolls. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "output.h"

typedef struct Screen {
        SCREEN *terminal;
        int row; /* of the page */
        int column, scroll;
        bool colours;
} Screen;

/* Gives -ENOTTY if the terminal's type is unknown. */
int screen_open(Screen *screen);
void screen_close(Screen *screen);

void screen_begin_page(Screen *screen);
void screen_put(Screen *screen, Tone tone, const char *format, ...) _printf_(3, 4);
/* Cuts or pads the text to so many columns. */
void screen_put_cell(Screen *screen, Tone tone, int width, const char *text);
void screen_next_row(Screen *screen);
void screen_end_page(Screen *screen, const char *footer);

/* Returns ERR if no key is pressed in time. The keys that scroll take effect with the next page. */
int screen_read_key(Screen *screen, usec_t deadline);
