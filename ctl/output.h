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
Tone tone_of_service(const StatusService *service);
Tone tone_of_verdict(const Status *status);

/* Folds the text at blanks. Lines after the first are indented as far as `label` is long. */
void print_folded(Tone tone, const char *label, const char *format, ...) _printf_(3, 4);
void print_finding(const StatusFinding *finding);

/* Findings are alike if other instances of the same rule have them. The first counts no further than `limit`, and the
 * second prints how many follow, if any do. */
size_t count_earlier_alike(const StatusFindings *findings, const StatusFinding *finding, size_t limit);
void print_later_alike(const StatusFindings *findings, const StatusFinding *finding);
