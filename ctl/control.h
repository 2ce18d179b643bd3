/* SPDX-License-Identifier: MIT */
#pragma once

#include "ctl.h"

/* Calls a method of the manager with an optional subject and options, and waits until the daemon has acted. */
int control_call(Ctl *ctl, const char *method, const char *subject, char **options, sd_bus_error *error);
