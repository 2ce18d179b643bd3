/* SPDX-License-Identifier: MIT */
/* Text for people. Colour and the pager are for terminals only. */
#pragma once

#include "ctl.h"

typedef enum Tone {
        TONE_PLAIN,
        TONE_GOOD,
        TONE_WARNING,
        TONE_BAD,
        TONE_HEADING,
} Tone;

/* Call before printing anything that may be long. */
void output_begin(Ctl *ctl);
void output_end(Ctl *ctl);
int output_width(void);
bool output_is_terminal(void);
bool output_has_colours(void);

const char *tone_on(Tone tone);
const char *tone_off(void);
Tone tone_of_state(PlacementState state);

/* Folds the text at blanks. Lines after the first are indented as far as `label` is long. */
void print_folded(Tone tone, const char *label, const char *format, ...) _printf_(3, 4);
void print_finding(const StatusFinding *finding);
