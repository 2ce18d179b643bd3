/* SPDX-License-Identifier: MIT */
#include <fcntl.h>

#include "journal.h"
#include "kernel/files.h"

#define DAEMON_NAME "numad-tune"
#define VALUE_MAX (2 * PLACEMENT_LIST_MAX)
/* The first release read the clock once for the journal, and again for its own copy of an entry. */
#define SAME_TIME_WITHIN USEC_PER_SEC

#define TEXTS_OF(entry)                                                                                     \
        {                                                                                                   \
                &(entry)->subject, &(entry)->message, &(entry)->device_id, &(entry)->rule, &(entry)->units, \
                        &(entry)->names, &(entry)->action, &(entry)->cause, &(entry)->from, &(entry)->to,   \
                        &(entry)->detail                                                                    \
        }

static void entry_done(JournalEntry *entry) {
        char **texts[] = TEXTS_OF(entry);

        FOREACH_ARRAY(text, texts)
                free(TAKE_PTR(**text));
}

void journal_entries_done(JournalEntries *entries) {
        FOREACH(entry, entries->list)
                entry_done(entry);
        vector_done(&entries->list);
}

void journal_done(Journal *journal) {
        sd_journal_close(TAKE_PTR(journal->files));
}

const char *journal_state_name(JournalState state) {
        static const char *const names[] = { "volatile", "persistent", "denied", "absent" };

        return names[state];
}

/* Returns `state` if the folder has a journal that may be read. sd-journal passes over the files that it may not
 * open, and does not tell, and under a root it does not know where the others are. */
static JournalState probe_folder(const char *root, const char *folder, JournalState state) {
        _cleanup_(closedirp) DIR *directory = NULL;
        JournalState found = JOURNAL_ABSENT;
        char path[PATH_MAX];

        directory = opendir(FORMAT(path, "%s/%s", root ?: "", folder));
        if (!directory)
                return errno == EACCES ? JOURNAL_DENIED : JOURNAL_ABSENT;
        DIRECTORY_FOREACH(machine, directory) {
                sd_id128_t id;

                /* The folders of journal namespaces have longer names. */
                if (sd_id128_from_string(machine->d_name, &id) < 0)
                        continue;
                if (faccessat(dirfd(directory), FORMAT(path, "%s/system.journal", machine->d_name), R_OK, 0) == 0)
                        return state;
                if (errno == EACCES)
                        found = JOURNAL_DENIED;
        }
        return found;
}

int journal_open(Journal *journal, const char *root) {
        JournalState in_memory = probe_folder(root, "run/log/journal", JOURNAL_VOLATILE),
                     on_disk = probe_folder(root, "var/log/journal", JOURNAL_PERSISTENT);
        int r;

        /* journald empties /run as soon as it can write to /var. */
        journal->state = MIN(in_memory, on_disk);
        r = root ? sd_journal_open_directory(&journal->files, root, SD_JOURNAL_OS_ROOT | SD_JOURNAL_SYSTEM)
                 : sd_journal_open(&journal->files, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
        if (r < 0)
                return log_error_errno(r, "Cannot open the journal");

        if (sd_journal_seek_tail(journal->files) < 0 || sd_journal_previous(journal->files) <= 0)
                return 0;
        (void) sd_journal_get_monotonic_usec(journal->files, &(uint64_t){ 0 }, &journal->last_boot);
        /* A copy may hold nothing but archived files. */
        if (journal->state == JOURNAL_ABSENT)
                journal->state = JOURNAL_PERSISTENT;
        return 0;
}

/* Returns NULL if the present entry has no such field. */
static char *get_field(sd_journal *files, const char *name, char buffer[static VALUE_MAX]) {
        size_t size, skipped = strlen(name) + 1;
        const void *data;

        if (sd_journal_get_data(files, name, &data, &size) < 0 || size < skipped)
                return NULL;
        return text_format(buffer, VALUE_MAX, "%.*s", (int) MIN(size - skipped, VALUE_MAX),
                           (const char *) data + skipped);
}

static int64_t get_number(sd_journal *files, const char *name) {
        char buffer[VALUE_MAX];
        uint64_t number;

        return parse_unsigned(get_field(files, name, buffer) ?: "", INT64_MAX, &number) < 0 ? -1 : (int64_t) number;
}

/* Anybody can send an entry with our fields, but only journald sets those that begin with "_". The matches have made
 * sure that the sender was root. Its name is missing if it had exited by the time that journald looked, as a
 * one-shot run may have, and then root's own word has to do. */
static bool is_from_daemon(sd_journal *files) {
        char buffer[VALUE_MAX];

        return streq_ptr(get_field(files, "_COMM", buffer) ?: get_field(files, "SYSLOG_IDENTIFIER", buffer),
                         DAEMON_NAME);
}

static int add_matches(sd_journal *files, const char *const *alternatives) {
        static const char *const ours[] = { "MESSAGE_ID=" PLACEMENT_MESSAGE_ID, "MESSAGE_ID=" NOTE_MESSAGE_ID, "_UID=0",
                                            "_TRANSPORT=journal" };
        int r;

        sd_journal_flush_matches(files);
        FOREACH_ARRAY(match, ours) {
                r = sd_journal_add_match(files, *match, 0);
                if (r < 0)
                        return r;
        }
        for (const char *const *match = alternatives; match && *match; match++) {
                r = match == alternatives ? sd_journal_add_conjunction(files) : sd_journal_add_disjunction(files);
                if (r >= 0)
                        r = sd_journal_add_match(files, *match, 0);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int set_text(char **field, const char *text) {
        char escaped[VALUE_MAX];

        return replace_string(field, text ? text_escape(text, escaped, sizeof(escaped)) : NULL);
}

/* This field may come several times. */
static int read_units(sd_journal *files, char **ret) {
        static const char prefix[] = "OBJECT_SYSTEMD_UNIT=";
        char units[PLACEMENT_LIST_MAX] = "", unit[sizeof(prefix) + NAME_MAX];
        const void *data;
        size_t size;

        SD_JOURNAL_FOREACH_DATA(files, data, size)
        if (size < sizeof(unit))
                names_add(units, sizeof(units),
                          startswith(FORMAT(unit, "%.*s", (int) size, (const char *) data), prefix));
        return set_text(ret, units[0] ? units : NULL);
}

static int read_entry(sd_journal *files, usec_t logged, JournalEntry *entry) {
        const struct {
                const char *name;
                char **text;
        } fields[] = {
                { "NUMATUNE_DEVICE_ID", &entry->device_id },
                { "NUMATUNE_RULE", &entry->rule },
                { "NUMATUNE_NAMES", &entry->names },
                { "NUMATUNE_ACTION", &entry->action },
                { "NUMATUNE_CAUSE", &entry->cause },
                { "NUMATUNE_FROM", &entry->from },
                { "NUMATUNE_TO", &entry->to },
                { "NUMATUNE_MOVES", &entry->detail },
        };
        char buffer[VALUE_MAX];
        int64_t made = get_number(files, "NUMATUNE_TIME_USEC");
        const char *message, *rest;

        entry->time = made > 0 ? (usec_t) made : logged;
        (void) sd_journal_get_monotonic_usec(files, &(uint64_t){ 0 }, &entry->boot);
        entry->is_note = streq_ptr(get_field(files, "MESSAGE_ID", buffer), NOTE_MESSAGE_ID);
        entry->count = get_number(files, "NUMATUNE_COUNT");
        entry->n_jobs = get_number(files, "NUMATUNE_JOBS");
        FOREACH_ARRAY(field, fields)
                if (set_text(field->text, get_field(files, field->name, buffer)) < 0)
                        return -ENOMEM;
        /* The first release tells only where things went. */
        if (!entry->to && !isempty(get_field(files, "NUMATUNE_CPUS", buffer)) && set_text(&entry->to, buffer) < 0)
                return -ENOMEM;

        entry->kind = get_field(files, "NUMATUNE_DEVICE", buffer)    ? SUBJECT_DEVICE
                      : get_field(files, "NUMATUNE_SERVICE", buffer) ? SUBJECT_SERVICE
                                                                     : SUBJECT_UNKNOWN;
        if (entry->kind != SUBJECT_UNKNOWN && set_text(&entry->subject, buffer) < 0)
                return -ENOMEM;

        message = get_field(files, "MESSAGE", buffer) ?: "";
        rest = entry->subject ? startswith(message, entry->subject) : NULL;
        if (set_text(&entry->message, (rest ? startswith(rest, ": ") : NULL) ?: message) < 0)
                return -ENOMEM;
        return read_units(files, &entry->units);
}

static bool is_wanted(const JournalQuery *query, const JournalEntry *entry) {
        return entry->time >= query->since && (!query->wants || query->wants(entry, query->userdata));
}

/* Appends them from the newest to the oldest. */
static int read_backwards(sd_journal *files, const JournalQuery *query, JournalEntries *entries) {
        int r = add_matches(files, query->matches);

        if (r >= 0)
                r = sd_journal_seek_tail(files);
        while (r >= 0 && (r = sd_journal_previous(files)) > 0) {
                _cleanup_(entry_done) JournalEntry entry = {};
                uint64_t logged;

                if (sd_journal_get_realtime_usec(files, &logged) < 0)
                        continue;
                if (logged < query->since)
                        break;
                if (!is_from_daemon(files))
                        continue;
                r = read_entry(files, logged, &entry);
                if (r < 0 || !is_wanted(query, &entry))
                        continue;
                entries->truncated = entries->list.n == query->limit;
                if (entries->truncated)
                        break;
                r = vector_append(&entries->list, entry);
                if (r >= 0)
                        entry = (JournalEntry){};
        }

        /* A crash can leave a file damaged, and what comes after it is still worth showing. */
        if (r == -EBADMSG)
                log_warning("The journal is damaged, so older entries may be missing.");
        return r == -EBADMSG ? 0 : MIN(r, 0);
}

/* An entry that was held back comes late, and says when it was made. A clock that is set back moves nothing. */
static bool belongs_before(const JournalEntry *entry, const JournalEntry *previous) {
        return entry->time < previous->time && previous->time - entry->time < USEC_PER_MINUTE &&
               sd_id128_equal(entry->boot, previous->boot);
}

static void put_in_order(JournalEntries *entries) {
        JournalEntry *items = entries->list.items;

        for (size_t i = 1; i < entries->list.n; i++)
                for (size_t k = i; k > 0 && belongs_before(&items[k], &items[k - 1]); k--)
                        SWAP(items[k], items[k - 1]);
}

static bool is_known(const JournalEntries *entries, size_t n_from_journal, const StatusPlacement *placement) {
        for (size_t i = 0; i < n_from_journal; i++) {
                const JournalEntry *entry = &entries->list.items[i];

                if (entry->time + SAME_TIME_WITHIN > placement->time_usec &&
                    (entry->time > placement->time_usec ||
                     (streq_ptr(entry->subject, placement->subject) && streq(entry->message, placement->message))))
                        return true;
        }
        return false;
}

/* The daemon may have been started with no journal to write to, or journald may be behind. */
static int add_later_placements(const Journal *journal, const Status *status, const JournalQuery *query,
                                JournalEntries *entries) {
        size_t n_from_journal = entries->list.n;

        FOREACH(placement, status->history) {
                _cleanup_(entry_done) JournalEntry entry = {
                        placement->time_usec, journal->last_boot, .kind = placement->kind, .count = -1, .n_jobs = -1,
                };

                if (set_text(&entry.subject, placement->subject) < 0 ||
                    set_text(&entry.message, placement->message) < 0 || set_text(&entry.cause, placement->cause) < 0 ||
                    set_text(&entry.action, placement->action) < 0 || set_text(&entry.from, placement->from) < 0 ||
                    set_text(&entry.to, placement->to) < 0 || set_text(&entry.detail, placement->detail) < 0)
                        return -ENOMEM;
                if (!is_wanted(query, &entry) || is_known(entries, n_from_journal, placement))
                        continue;
                if (vector_append(&entries->list, entry) < 0)
                        return -ENOMEM;
                entry = (JournalEntry){};
        }
        return 0;
}

int journal_read(Journal *journal, const Status *status, const JournalQuery *query, JournalEntries *ret) {
        _cleanup_(journal_entries_done) JournalEntries entries = {};
        int r = journal->files ? read_backwards(journal->files, query, &entries) : 0;

        if (r < 0)
                return log_error_errno(r, "Cannot read the journal");
        for (size_t i = 0; i < entries.list.n / 2; i++)
                SWAP(entries.list.items[i], entries.list.items[entries.list.n - 1 - i]);
        if (status && add_later_placements(journal, status, query, &entries) < 0)
                return log_oom();
        put_in_order(&entries);

        for (; entries.list.n > query->limit; entries.truncated = true) {
                entry_done(&entries.list.items[0]);
                vector_remove(&entries.list, 0);
        }
        *ret = TAKE_STRUCT(entries);
        return 0;
}

void journal_entry_to_json(Doc list, const JournalEntry *entry) {
        Doc doc = doc_object(list, NULL), units;
        char text[PLACEMENT_LIST_MAX];

        doc_int(doc, "time_usec", (int64_t) entry->time);
        doc_string(doc, "kind", entry->subject ? placement_kind_name(entry->kind) : "host");
        doc_string(doc, "subject", entry->subject);
        doc_string(doc, "cause", entry->cause);
        doc_string(doc, "message", entry->message);
        doc_string(doc, "detail", entry->detail ?: "");
        doc_string(doc, "action", entry->action);
        doc_string(doc, "from", entry->from);
        doc_string(doc, "to", entry->to);
        doc_known_int(doc, "count", entry->count);
        doc_known_int(doc, "jobs", entry->n_jobs);
        doc_string(doc, "rule", entry->rule);
        units = doc_array(doc, "units");
        FORMAT(text, "%s", entry->units ?: "");
        WORD_FOREACH(unit, text, " ")
                doc_string(units, NULL, unit);
        doc_string(doc, "boot_id", sd_id128_is_null(entry->boot) ? NULL : sd_id128_to_string(entry->boot, text));
}
