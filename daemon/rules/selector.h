/* SPDX-License-Identifier: MIT */
/* The one way to name devices: eth0, netdev:, pci:, driver:, block:, file:, ip: and irq:. */
#pragma once

#include "base/reason.h"
#include "host/stack.h"

bool selector_has_prefix(const char *text);
int selector_check(const char *selector, Reason *why);

/* Several selectors may stand together, apart by commas or blanks. A path or an interrupt's name
 * takes the rest of the text. */
int selectors_split(const char *text, Strings *ret);
int selectors_check(const char *text, Reason *why);
/* Gives -ELOOP if devices are stacked too deep. */
int selectors_find(const Host *host, const char *text, Found *found);
