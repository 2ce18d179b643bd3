/* SPDX-License-Identifier: MIT */
/* Brings the kernel's queue maps, which come as answers, together with the inventory. */
#pragma once

#include "host/host.h"

/* For an inventory that is about to replace the host's: asks for each link's map anew. A device that has
 * not changed goes by its last maps meanwhile, and any other is pending. */
int queue_maps_ask(Host *host, Inventory *inventory);
/* Classifies the link's device again, if all of its maps have come. */
int queue_maps_apply(Host *host, const char *link_name);
