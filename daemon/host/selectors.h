/* SPDX-License-Identifier: MIT */
/* Follows selectors to the devices that they name on this host. */
#pragma once

#include "host/selectors.h"
#include "host/stack.h"

/* Both add to `found`, and give -ELOOP if devices are stacked too deep. */
int selector_find(const Host *host, const Selector *selector, Found *found);
int selectors_find(const Host *host, const Selectors *selectors, Found *found);
