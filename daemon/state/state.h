/* SPDX-License-Identifier: MIT */
/* Everything that the daemon remembers. state-file.c stores the part that must outlive it. */
#pragma once

#include "irqbalance/settings.h"
#include "state/history.h"
#include "state/members.h"
#include "state/records.h"

#define STATE_DIRECTORY "run/numatune"
#define PID_PATH STATE_DIRECTORY "/pid"

typedef enum KnobKind {
        KNOB_XPS,
        KNOB_RPS,
        KNOB_QUEUE_FLOWS,
        KNOB_SOCKET_FLOWS, /* the one for the whole host */
        KNOB_NAPI_THREAD,
        N_KNOB_KINDS,
} KnobKind;

/* A steering setting. It goes by the interface's index, which a rename leaves alone. */
typedef struct Knob {
        KnobKind kind;
        int ifindex;
        int number;     /* the queue, or the thread */
        uint64_t start; /* of the thread */
        char *value;
        bool saved;   /* of an original: it is in the state file */
        bool refused; /* the last write failed, which has been logged */
} Knob;

typedef VECTOR(Knob) Knobs;

typedef struct DropIn {
        char *unit;
        char *text;
        PackedSet *cpus, *nodes; /* those that it names */
        bool refused;            /* the last write failed, which has been logged */
} DropIn;

typedef VECTOR(DropIn) DropIns;

typedef struct Registration {
        Rule *rule;
        Strings options;
} Registration;

typedef struct State {
        Records records;
        Members members;
        Knobs knobs;      /* their originals, sorted */
        DropIns drop_ins; /* those that are on disk, by unit */
        VECTOR(Registration) registrations;
        IrqbalanceRequest irqbalance;
        char *script; /* the policy script behind the records' verdicts */
        bool paused;
        bool halted; /* by stopping irqbalance.service */
        History history;
        bool changed; /* since it was stored */
} State;

void state_done(State *state);

const char *knob_kind_name(KnobKind kind);
int knob_compare(const void *a, const void *b);
void knobs_done(Knobs *knobs);

DropIn *drop_ins_find(const DropIns *drop_ins, const char *unit);
/* Replaces any that the unit has. */
int drop_ins_put(DropIns *drop_ins, const char *unit, const char *text, Set cpus, Set nodes);
void drop_ins_remove(DropIns *drop_ins, size_t index);
void drop_ins_done(DropIns *drop_ins);

/* A `pid` of 0 registers the unit `name`. Replaces a registration of the same thing, so no Instance
 * may be left pointing at the old rules. Gives -EINVAL with a reason. */
int state_register(State *state, const Topology *topology, const char *name, pid_t pid, uint64_t start,
                   const Strings *options, Reason *why);
/* Takes a unit's name with or without .service, or a PID. */
Registration *state_find_registration(const State *state, const char *name);
void state_unregister(State *state, Registration *registration);
