/* SPDX-License-Identifier: MIT */
/* Shared by the files of the bus layer. */
#pragma once

#include "base/bus-names.h"
#include "bus/bus.h"

/* objects.c. The first two are called once, and the third for each connection. */
int bus_init_objects(Bus *bus);
void bus_objects_done(Bus *bus);
int bus_add_objects(Bus *bus);

/* commands.c */
int bus_add_commands(Bus *bus);
bool bus_is_command(sd_bus_message *call);

/* polkit.c */
typedef int (*Authorized)(Bus *bus, sd_bus_message *call, pid_t caller, sd_bus_error *error);
/* Calls `proceed` for root and the daemon's own user, or once polkit has agreed. Returns as a method handler does. */
int bus_authorize(Bus *bus, sd_bus_message *call, Authorized proceed, sd_bus_error *error);
