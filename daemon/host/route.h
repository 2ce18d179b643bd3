/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/root.h"

/* The interfaces that carry traffic for a numeric address, or for "default". For one of the host's
 * own addresses, that is the interface that has it. */
int route_find_links(const Root *root, const char *address, Strings *ret);
