/* SPDX-License-Identifier: MIT */
/* The rules that a history has put in force, as values that the oracle can go by, and as text for the daemon. */
#pragma once

#include "base/vector.h"
#include "model.h"

#define N_FILE_RULES 3
#define N_REGISTRATIONS 4
#define NEAR_BOND N_NODES

typedef enum Subject {
        BY_NOTHING, /* There is no rule in this place. */
        BY_UNIT,
        BY_SLICE, /* That of `unit`. */
        BY_NAME,
        BY_PID,
} Subject;

typedef struct Wish {
        Subject subject;
        UnitId unit;
        Name name;
        pid_t pid;
        int serial;       /* Of that process. */
        uint64_t lineage; /* A bit of its own, for Task.lineages. */

        int near; /* A node, for its NIC, or NEAR_BOND. */
        bool only_io_threads, forces_pinned, forces_cpuset, spreads, avoids_smt, has_policy;
} Wish;

typedef struct Rulebook {
        Wish wishes[N_FILE_RULES + N_REGISTRATIONS]; /* In the order in which the daemon applies them. */
        unsigned n_registrations;
} Rulebook;

static inline int wish_node(const Wish *wish, const Machine *machine) {
        return wish->near == NEAR_BOND ? machine->active_node : wish->near;
}

/* Lists the wish's keys, each as "key=value" behind `prefix`. */
void wish_list_keys(const Wish *wish, const char *prefix, Strings *ret);
/* What it is registered as. */
char *wish_subject(const Wish *wish, char buffer[static 32]);
/* Its keys in one line. */
char *wish_describe(const Wish *wish, char buffer[static 256]);
void rulebook_write_file(const Rulebook *rulebook, const Machine *machine);
