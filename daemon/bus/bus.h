/* SPDX-License-Identifier: MIT */
/* The daemon on the system bus. org.numatune.Manager1(5) describes the interface. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/document.h"
#include "state/history.h"

typedef enum Verb {
        VERB_RELOAD,
        VERB_PAUSE,
        VERB_RESUME,
        VERB_REVERT,
        VERB_REGISTER,
        VERB_UNREGISTER,
        VERB_IRQBALANCE_START,
        VERB_IRQBALANCE_STOP,
        VERB_IRQBALANCE_SET,
} Verb;

/* A change that an authorized caller asks for. */
typedef struct Command {
        Verb verb;
        const char *subject; /* a unit, a PID, or the name of a setting */
        const char *value;
        Strings words; /* options or flags */
        const char *mask, *list;
        bool oneshot;
} Command;

typedef struct Bus {
        sd_event *event;
        /* The report stays the daemon's; the bus takes a reference. */
        int (*get_report)(void *userdata, bool brief, json_object **ret);
        int (*run_command)(void *userdata, const Command *command, sd_bus_error *error);
        void (*on_named)(void *userdata); /* or that has failed */
        void *userdata;

        sd_bus *connection;
        sd_event_source *reconnect;
        bool named;
        json_object *report;                 /* the one that the current call is answered from */
        VECTOR(sd_bus_message *) unanswered; /* commands that have yet to take full effect */
        Strings objects;                     /* the paths last announced, sorted */
        unsigned n_authorizing, n_refusals;
} Bus;

/* Never waits. Without a bus it keeps trying, quietly. */
int bus_start(Bus *bus);
void bus_done(Bus *bus);

void bus_answer_commands(Bus *bus);
void bus_announce_placement(Bus *bus, const Placement *placement);
/* Tells of the devices and services that have come or gone. */
int bus_announce_objects(Bus *bus, json_object *report);
