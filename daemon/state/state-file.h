/* SPDX-License-Identifier: MIT */
/* The state file. docs/architecture.md describes the format. */
#pragma once

#include "state/state.h"

#define STATE_FORMAT 1
#define STATE_PATH STATE_DIRECTORY "/state.json"

/* Gives -EBADMSG for a damaged text, and -EPROTONOSUPPORT for a later format. */
int state_parse(const char *text, const Topology *topology, State *ret);
int state_serialize(const State *state, json_object **ret);

/* Falls back on the second copy, and on an empty state. The `owner` of the lock also says so, and
 * sets aside what it cannot read. */
int state_load(const Kernel *kernel, const Topology *topology, bool owner, State *ret);
/* Does nothing if nothing changed. Afterwards, every original counts as saved. */
int state_store(State *state, const Kernel *kernel);
