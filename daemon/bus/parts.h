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

/* trial.c */
int bus_add_trial(Bus *bus);
bool bus_is_trial_call(sd_bus_message *call);
/* Ends the trial, if there is one, as if its caller had left. */
void bus_drop_trial(Bus *bus);

/* polkit.c */
typedef int (*Authorized)(Bus *bus, sd_bus_message *call, pid_t caller, sd_bus_error *error);
/* Calls `proceed` for root and the daemon's own user, or once polkit has agreed. Returns as a method handler does. */
int bus_authorize(Bus *bus, sd_bus_message *call, Authorized proceed, sd_bus_error *error);
