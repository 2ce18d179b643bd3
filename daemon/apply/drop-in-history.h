/* SPDX-License-Identifier: MIT */
#pragma once

#include "apply/apply.h"

/* "NUMAPolicy=bind NUMAMask=1", or "none" for a NULL drop-in. */
char *drop_in_summarize(const DropIn *drop_in, char buffer[static DROP_IN_SUMMARY_MAX]);
/* `before` is a summary. `after` is NULL if the drop-in has been removed. */
int tell_drop_in(const Applier *applier, const char *unit, const char *before, const DropIn *after);
