/* SPDX-License-Identifier: MIT */
/* Keeps a stream of short jobs from flooding the journal.
 *
 * The first few jobs of a stream are logged like anything else. Whether a later one is short shows only with time, so
 * its entries are held back. If it ends soon they go into the stream's sums, and otherwise they are logged late, with
 * their own time. The sums are logged ever more rarely while the stream lasts. */
#pragma once

#include "apply/placement.h"

/* A registered process if `pid` is set, and else a workload. */
typedef struct JobId {
        uint64_t serial;
        pid_t pid;
} JobId;

/* Says how an entry may be summed up. A zeroed one says that it may not. */
typedef struct Routine {
        const char *stream; /* The subject of the sums. NULL has the entry logged, after all that its job has held. */
        const char *rule, *unit; /* Those of the sums, or NULL. */
        JobId job;               /* It is zeroed if the entry belongs to none. */
        bool minor;              /* Not even the first of its kind is worth a line. */
} Routine;

typedef struct Stream Stream;
typedef struct ShortJob ShortJob;

typedef struct Streams {
        VECTOR(Stream *) streams;
        VECTOR(ShortJob *) jobs;
} Streams;

/* Where the entries go in the end. */
typedef struct EntrySink {
        int (*write)(void *userdata, const Placement *placement, const char *cpus);
        void *userdata;
} EntrySink;

/* A job that lasts for this long is no short one. */
#define SHORT_JOB_MAX (30 * USEC_PER_SEC)

/* Writes the entry, holds it or sums it up. Without memory for the last two it is written. */
int streams_add(Streams *streams, const Placement *placement, const char *cpus, const Routine *routine, usec_t time,
                const EntrySink *sink);
/* Writes what is due, or with `all` whatever there is. */
int streams_tend(Streams *streams, const Inputs *inputs, usec_t time, bool all, const EntrySink *sink);
/* When something will be due, or 0. */
usec_t streams_deadline(const Streams *streams);
void streams_done(Streams *streams);
