/* SPDX-License-Identifier: MIT */
/* Where the report comes from: the daemon if there is one, else our own reading of the host. */
#pragma once

#include "ctl.h"

/* Whether the daemon is on the bus. One that is only just starting is waited for. */
bool source_find_daemon(Ctl *ctl);
/* Like source_find_daemon(), but says what to do if there is none. */
int source_need_daemon(Ctl *ctl);

/* These fill in ctl->report, and may be called again for a newer one. */
int source_fetch(Ctl *ctl, bool brief);
int source_build(Ctl *ctl, bool brief);
/* Opens ctl->world on the files that the daemon goes by, unless the options name others. */
int source_open_world(Ctl *ctl);

/* Logs a failed call in the operator's terms. */
int source_log_error(int r, const sd_bus_error *error);
