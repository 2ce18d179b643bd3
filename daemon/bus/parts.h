/* SPDX-License-Identifier: MIT */
/* Shared by the files of the bus layer. */
#pragma once

#include "base/bus-names.h"
#include "bus/bus.h"

/* A brief report, the same throughout one incoming call. */
int bus_report(Bus *bus, json_object **ret);

int bus_add_objects(Bus *bus);
int bus_add_manager(Bus *bus);

typedef int (*Authorized)(Bus *bus, sd_bus_message *call, sd_bus_error *error);
/* Calls `proceed` for root, or once polkit has agreed. Returns as a method handler does. */
int bus_authorize(Bus *bus, sd_bus_message *call, Authorized proceed, sd_bus_error *error);
