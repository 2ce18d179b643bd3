/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/document.h"
#include "kernel/files.h"

/* Adds to a report's findings those that concern the host's set-up more than numatune's work.
 * Some cost a walk over all processes, so only `verify` asks for them. */
int report_audit(const Kernel *kernel, json_object *report);
