/* SPDX-License-Identifier: MIT */
/* Follows selectors to the devices that they name on this host. */
#pragma once

#include "host/stack.h"

#define LOOKUP_PENDING "lookup-pending"

/* Both add to `found`, and give -ELOOP if devices are stacked too deep. Neither blocks: a path or a route
 * that has no answer yet is asked for, and left in `found->pending`. */
int selector_find(Host *host, const Selector *selector, Found *found);
int selectors_find(Host *host, const Selectors *selectors, Found *found);
/* Returns 1 if there are devices, and says why if there are none or if more may come. */
int selectors_find_explained(Host *host, const Selectors *selectors, Found *found, Reason *why);
