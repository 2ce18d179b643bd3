/* SPDX-License-Identifier: MIT */
/* Where the Status comes from: the daemon if there is one, else our own reading of the host. All of these log their
 * failures. */
#pragma once

#include "ctl.h"
#include "host/host.h"

typedef struct Plan Plan;

/* These fill in ctl->status and ctl->document. The first may be called again for newer ones. The others are for a verb
 * that is run once, because by themselves they walk the services' page tables. The last asks no daemon. */
int source_fetch(Ctl *ctl, StatusDetail detail);
int source_examine(Ctl *ctl, StatusDetail detail);
int source_build(Ctl *ctl, StatusDetail detail);
/* As source_build() in full. The plan points into ctl->inputs. */
int source_plan(Ctl *ctl, Plan *plan);
void source_done(Ctl *ctl);

/* Opens ctl->inputs on the files that the daemon goes by, unless the options name others. */
int source_open_inputs(Ctl *ctl);
/* Opens the inputs, and reads the devices. */
int source_read_host(Ctl *ctl, const Host **ret);
/* The node of one of that host's devices, as the rules correct it. */
int source_device_node(const Ctl *ctl, const Device *device);
