/* SPDX-License-Identifier: MIT */
/* One entry of the history, and its form in the journal, from which numatunectl reads it back. */
#pragma once

#include "base/subject.h"
#include "plan/plan.h"

/* Of the entries that tell of a change to the machine, and of those that only explain one. */
#define PLACEMENT_MESSAGE_ID "5c1f3a0e9b7d4e2a8f6b0d4c7e19a352"
#define NOTE_MESSAGE_ID "b3e86d1c47a9405f9c52e0a7d8146f3b"

/* The room for a Placement's `detail`, and for its `names`. It holds the moves of some 200 interrupts. */
#define PLACEMENT_LIST_MAX 8192
#define PLACEMENT_MESSAGE_MAX 1300

typedef enum Action {
        ACTION_OTHER,
        ACTION_MOVE_IRQS,
        ACTION_RESTORE_IRQS,
        ACTION_MOVE_THREADS,
        ACTION_RESTORE_THREADS,
        ACTION_MOVE_PAGES,
        ACTION_SET_STEERING,
        ACTION_RESTORE_STEERING,
        ACTION_WRITE_DROP_IN,
        ACTION_REMOVE_DROP_IN,

        /* These are notes. */
        ACTION_HOLD_BACK,
        ACTION_REGISTER,
        ACTION_UNREGISTER,
        ACTION_RELOAD,
        ACTION_REQUEST, /* Through the irqbalance command. */
        ACTION_NOTE,
        N_ACTIONS,
} Action;

/* One decision about a device or a service, however many interrupts or threads it moved. All texts but the
 * message may be NULL. */
typedef struct Placement {
        usec_t time; /* Of the wall clock. It is filled in when the entry is added. */
        SubjectKind kind;
        const char *subject; /* NULL for a note on the whole host. */
        const char *device_id, *rule;
        const char *units; /* Apart by blanks. `journalctl -u` shows the entry for each. */
        const char *names; /* Whatever else it is found by, apart by blanks: "eth1 irq:24 pid:100". */

        Action action;
        Cause cause;
        int level;             /* 0 stands for LOG_INFO. */
        const char *from, *to; /* CPUs; for pages, nodes; for a drop-in, its settings. */
        uint64_t count;        /* Of interrupts, threads, bytes or settings. */
        unsigned n_jobs;       /* The short jobs that it sums up. */
        const char *message;
        const char *detail; /* The single moves, apart by ", ". */
} Placement;

/* These begin the initializer of a Placement. */
#define ABOUT_DEVICE(device) .kind = SUBJECT_DEVICE, .subject = (device)->name, .device_id = (device)->id
#define ABOUT_WORKLOAD(workload)                                                                      \
        .kind = SUBJECT_SERVICE, .subject = WORKLOAD_TITLE(workload), .rule = (workload)->rule->name, \
        .units = (workload)->unit

static inline bool placement_is_note(const Placement *placement) {
        return placement->action >= ACTION_HOLD_BACK;
}

/* NULL for ACTION_OTHER. */
const char *action_name(Action action);

/* The copy owns its texts, and only a copy is to be released. */
int placement_copy(const Placement *placement, Placement *ret);
void placement_done(Placement *placement);
/* `cpus` are all that the subject now has, or NULL. */
void placement_log(const Placement *placement, const char *cpus);

/* Adds a name to a list that is apart by blanks, unless it is there or would be cut. */
void names_add(char *names, size_t size, const char *name);
bool names_contain(const char *names, const char *name);
/* Cuts a detail down to its first few moves, and says how many are left out. */
char *detail_shorten(const char *detail, char *buffer, size_t size);
#define DETAIL_SHORT(detail) detail_shorten((detail), (char[640]){}, 640)

/* "CPUs 4-7", or "56 CPUs" where the list would drown the sentence. */
char *describe_cpus(Set cpus, char buffer[static 64]);
#define DESCRIBE_CPUS(cpus) describe_cpus((cpus), (char[64]){})
/* The same without the word before a list. */
char *list_cpus_briefly(Set cpus, char buffer[static 64]);
#define LIST_BRIEFLY(cpus) list_cpus_briefly((cpus), (char[64]){})
char *describe_nodes_briefly(Set nodes, char buffer[static 64]);
#define DESCRIBE_NODES(nodes) describe_nodes_briefly((nodes), (char[64]){})
