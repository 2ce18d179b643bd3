/* SPDX-License-Identifier: MIT */
/* The daemon on the system bus. org.numatune.Manager1(5) describes the interface.
 *
 * A call is either a command or a reading. A command is authorized, handed to the daemon at once, and answered when it
 * has taken effect. A reading is answered from one Status, which is all that the bus knows of the daemon, and it may
 * have to wait its turn (see readers.h). */
#pragma once

#include "bus/properties.h"
#include "bus/readers.h"
#include "bus/trial.h"

typedef enum Verb {
        VERB_RELOAD,
        VERB_PAUSE,
        VERB_RESUME,
        VERB_REVERT,
        VERB_REGISTER,
        VERB_UNREGISTER,
        VERB_REVERT_ONE,
        VERB_RESUME_ONE,
        VERB_IRQBALANCE_START,
        VERB_IRQBALANCE_STOP,
        VERB_IRQBALANCE_SET,
} Verb;

static inline bool verb_reverts(Verb verb) {
        return verb == VERB_REVERT || verb == VERB_REVERT_ONE;
}

/* A change that an authorized caller asks for. */
typedef struct Command {
        Verb verb;
        const char *subject; /* a service, a device, or the name of a setting */
        const char *value;
        Strings words; /* options or flags */
        const char *mask, *list;
        bool oneshot, persist;
        pid_t caller; /* It is 0 if the bus does not know it. */
} Command;

typedef struct PendingCommand {
        sd_bus_message *call;
        Verb verb;
        usec_t since;
} PendingCommand;

enum {
        COMMAND_UNDER_WAY,
        COMMAND_DONE,
};

/* Returns one of the above, or the command's failure. */
typedef int (*CommandJudge)(void *userdata, const PendingCommand *command, sd_bus_error *error);

typedef struct Bus {
        sd_event *event;
        StatusGetter get_status;
        int (*run_command)(void *userdata, const Command *command, sd_bus_error *error);
        void (*on_named)(void *userdata); /* It is called when the request for the name has ended, either way. */
        void *userdata;

        sd_bus *connection;
        sd_event_source *reconnect;
        bool named;
        unsigned n_refusals; /* How often the bus has denied us the name. */

        VECTOR(PendingCommand) unanswered; /* commands that have yet to take full effect */
        unsigned n_authorizing;
        BusTrial trial;

        Readers readers;
        PropertyTable manager_properties, device_properties, service_properties;
        Strings announced;        /* the objects' paths, sorted */
        const Status *announcing; /* during bus_announce_objects() */
} Bus;

/* Never waits. Without a bus it keeps trying, quietly. */
int bus_start(Bus *bus);
void bus_done(Bus *bus);

/* Replies to each command that is no longer under way. */
void bus_answer_commands(Bus *bus, CommandJudge judge);
void bus_announce_placement(Bus *bus, const StatusPlacement *placement);
/* Tells of the devices and services that have come or gone. */
int bus_announce_objects(Bus *bus, const Status *status);
