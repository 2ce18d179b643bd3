/* SPDX-License-Identifier: MIT */
#pragma once

#include "status/status.h"

/* Adds the findings that concern the host's set-up more than numatune's work, going by a full Status and the host's
 * files. Some cost a walk over all processes, so only `verify` asks for them. */
int audit_host(const Status *status, StatusFindings *findings);
