/* SPDX-License-Identifier: MIT */
/* Reads the daemon's entries back: from the journal, and from the daemon itself where that has later ones. */
#pragma once

#include <systemd/sd-journal.h>

#include "apply/placement.h"
#include "ctl.h"

/* Where /run and /var differ, the one that comes first here counts. */
typedef enum JournalState {
        JOURNAL_VOLATILE,
        JOURNAL_PERSISTENT,
        JOURNAL_DENIED,
        JOURNAL_ABSENT,
} JournalState;

typedef struct Journal {
        sd_journal *files; /* NULL after a failure. */
        JournalState state;
        sd_id128_t last_boot;
} Journal;

/* All texts are escaped. Those that an entry lacks are NULL, as are most in the entries of the first release. */
typedef struct JournalEntry {
        usec_t time;
        sd_id128_t boot; /* It is null if there is no journal to tell. */
        bool is_note;
        SubjectKind kind;
        char *subject; /* NULL for a note on the whole host. */
        char *message; /* Never NULL. */
        char *device_id, *rule, *units, *names, *action, *cause, *from, *to, *detail;
        int64_t count, n_jobs; /* or -1 */
} JournalEntry;

typedef struct JournalEntries {
        VECTOR(JournalEntry) list; /* The newest comes last. */
        bool truncated;            /* There are older ones, past the limit. */
} JournalEntries;

typedef struct JournalQuery {
        usec_t since;
        size_t limit;
        /* Up to a NULL, "FIELD=value" of which an entry must have one. They spare reading the others. NULL for all. */
        const char *const *matches;
        bool (*wants)(const JournalEntry *entry, const void *userdata);
        const void *userdata;
} JournalQuery;

/* A NULL root is this machine. That there is no journal to read is no failure. Both log their failures. */
int journal_open(Journal *journal, const char *root);
/* `status` may be NULL. */
int journal_read(Journal *journal, const Status *status, const JournalQuery *query, JournalEntries *ret);
void journal_done(Journal *journal);
void journal_entries_done(JournalEntries *entries);

const char *journal_state_name(JournalState state);
void journal_entry_to_json(Doc list, const JournalEntry *entry);
