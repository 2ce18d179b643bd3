/* SPDX-License-Identifier: MIT */
/* Follows selectors to the devices that they name on this host. */
#pragma once

#include "host/stack.h"

/* Both add to `found`, and give -ELOOP if devices are stacked too deep. Neither blocks: a path or a route
 * that has no answer yet is asked for, and left in `found->pending`. */
int selector_find(Host *host, const Selector *selector, Found *found);
int selectors_find(Host *host, const Selectors *selectors, Found *found);
