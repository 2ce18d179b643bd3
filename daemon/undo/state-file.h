/* SPDX-License-Identifier: MIT */
/* The state file. docs/architecture.md describes the format. */
#pragma once

#include "undo/undo.h"

#define STATE_FORMAT 1
#define STATE_PATH STATE_DIRECTORY "/state.json"

/* Gives -EBADMSG for a damaged text, and -EPROTONOSUPPORT for a later format. */
int state_parse(const char *text, const IdSpaces *ids, Undo *ret, ProcessTable *ret_table);
int state_serialize(const Undo *undo, const ProcessTable *table, json_object **ret);

/* Falls back on the second copy, and on an empty state. The `owner` of the lock also says so, and
 * sets aside what it cannot read. */
int state_load(const Kernel *kernel, const IdSpaces *ids, bool owner, Undo *ret, ProcessTable *ret_table);
/* Does nothing if nothing has changed. Afterwards, every original counts as stored. */
int state_store(const Kernel *kernel, Undo *undo, const ProcessTable *table);

/* The number of settings in the file that are of a kind which only a later release can restore. */
size_t state_count_unknown_settings(const Undo *undo);
