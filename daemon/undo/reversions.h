/* SPDX-License-Identifier: MIT */
/* A reversion is what `revert NAME` leaves behind: one service or device that numatune keeps its hands off.
 *
 * It holds a name and no pointer, so it lasts through reloads, restarts of the service and absences of the device. All
 * are in the state file. Those that are to outlast a reboot are also in a file of their own, on disk. */
#pragma once

#include "base/document.h"
#include "base/subject.h"
#include "workloads/workload.h"

#define REVERSIONS_MAX 256
#define REVERSION_NAME_MAX 1024
#define PERSISTENT_PATH "var/lib/numatune/reverted.json"

typedef struct Reversion {
        SubjectKind kind;
        char *id;   /* A device's id, or the name of a rule, a unit or a cgroup. */
        char *name; /* What people call it. */
        bool persistent;
        bool restoring; /* Its originals are being restored, and somebody waits to hear how that ends. */
} Reversion;

typedef struct Reversions {
        VECTOR(Reversion) list;
        bool persistent_dirty; /* The file on disk is behind. */
        int persistent_error;  /* Of the last attempt to write it. */
} Reversions;

void reversions_done(Reversions *reversions);

/* A unit's name is the same with or without .service. */
bool service_names_equal(const char *a, const char *b);
/* Whether the name is the workload's unit or cgroup, or a rule that it has a key from. */
bool workload_answers_to(const Workload *workload, const char *name);

Reversion *reversions_find(const Reversions *reversions, SubjectKind kind, const char *id);
/* Of several, one that is being restored comes first. */
const Reversion *reversions_find_workload(const Reversions *reversions, const Workload *workload);

static inline bool reversion_persists(const Reversions *reversions, const Reversion *reversion) {
        return reversion->persistent && reversions->persistent_error >= 0;
}

/* Adds a copy, or renews the one that there is. -E2BIG past the limits. */
int reversions_put(Reversions *reversions, const Reversion *reversion);
void reversions_remove(Reversions *reversions, const Reversion *reversion);
void reversions_end_restoring(Reversions *reversions);

/* Returns 1 for an entry that only a later release understands. */
int reversions_read_entry(Reversions *reversions, json_object *entry, bool persistent);
void reversions_write(const Reversions *reversions, Doc doc, bool only_persistent);
/* Adds those on disk. The `owner` of the lock says so if the file cannot be read. */
int reversions_load_persistent(Reversions *reversions, const Kernel *kernel, bool owner);
/* Gives the text for the disk, which then counts as current. */
int reversions_take_persistent(Reversions *reversions, char **ret);
void reversions_note_persisted(Reversions *reversions, int result);
void reversions_retry_persisting(Reversions *reversions);
