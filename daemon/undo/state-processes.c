/* SPDX-License-Identifier: MIT */
/* The processes' part of the state file.
 *
 * Nearly always, all threads of a process have one original, and a few masks of ours between them. The
 * file calls that a claim, and lists only the threads that are pinned. Where a claim would leave a doubt
 * about some thread, it lists every thread. */

#include "undo/state-format.h"

/* It points into the provenances that it was made from. */
typedef struct StoredMasks {
        const PackedSet *original;
        VECTOR(const PackedSet *) given;
} StoredMasks;

typedef struct Writer {
        Doc claims, processes;
        VECTOR(StoredMasks) written;
} Writer;

static void stored_masks_done(StoredMasks *masks) {
        vector_done(&masks->given);
}

static void writer_done(Writer *writer) {
        FOREACH(masks, writer->written)
                stored_masks_done(masks);
        vector_done(&writer->written);
}

static bool has_mask(const StoredMasks *masks, const PackedSet *mask) {
        FOREACH(known, masks->given)
                if (packed_equal(*known, mask))
                        return true;
        return false;
}

/* Returns 1 if the history does not fit into one claim. */
static int add_history(StoredMasks *masks, const Provenance *history) {
        bool mixed = false;

        for (const Provenance *link = history; link; link = link->earlier) {
                mixed |= link->doubtful;
                if (!link->given)
                        continue;
                masks->original = masks->original ?: link->original;
                if (!packed_equal(masks->original, link->original))
                        mixed = true;
                else if (!has_mask(masks, link->given) && vector_append(&masks->given, link->given) < 0)
                        return -ENOMEM;
        }
        return mixed;
}

/* Returns 1 if every thread has to be listed. */
static int gather_masks(const Process *process, StoredMasks *masks) {
        const Provenance *last = NULL;
        int mixed = add_history(masks, process->stored);

        FOREACH(thread, process->threads) {
                int r = mixed < 0 || thread->provenance == last ? mixed : add_history(masks, thread->provenance);

                if (r < 0)
                        return r;
                mixed |= r;
                last = thread->provenance;
        }
        FOREACH(thread, process->threads)
                mixed |= thread->traced && thread->owner != MASK_OURS && has_mask(masks, thread->affinity) &&
                         !packed_equal(masks->original, thread->affinity);
        return mixed;
}

static bool stored_masks_equal(const StoredMasks *a, const StoredMasks *b) {
        if (!packed_equal(a->original, b->original) || a->given.n != b->given.n)
                return false;
        FOREACH(mask, a->given)
                if (!has_mask(b, *mask))
                        return false;
        return true;
}

/* Returns the claim's index. It may take `masks`. */
static int write_claim(Writer *writer, StoredMasks *masks) {
        FOREACH(known, writer->written)
                if (stored_masks_equal(known, masks))
                        return (int) (known - writer->written.items);

        Doc entry = doc_object(writer->claims, NULL), list = doc_array(entry, "masks");

        doc_bytes(entry, "cgroup", NULL);
        doc_packed(entry, "original", masks->original);
        /* A history begins with the newest, and the file with the oldest. */
        for (size_t i = masks->given.n; i-- > 0;)
                doc_packed(list, NULL, masks->given.items[i]);
        if (vector_append(&writer->written, *masks) < 0)
                return -ENOMEM;
        *masks = (StoredMasks){};
        return (int) writer->written.n - 1;
}

static void write_link(Doc doc, const Provenance *link) {
        doc_packed(doc, "given", link ? link->given : NULL);
        doc_packed(doc, "original", link && (link->given || link->doubtful) ? link->original : NULL);
        if (link && link->doubtful)
                doc_bool(doc, "doubtful", true);
}

static void write_thread(Doc doc, const Thread *thread) {
        const Provenance *link = thread->provenance;
        Doc earlier;

        doc_int(doc, "tid", thread->tid);
        doc_int(doc, "start", (int64_t) thread->start);
        /* A move is stored before it is made, so a thread with our mask in front may have either. */
        doc_bool(doc, "pinned", thread->owner == MASK_PINNED);
        write_link(doc, link);
        if (!link || !link->earlier)
                return;

        earlier = doc_array(doc, "earlier");
        for (link = link->earlier; link; link = link->earlier)
                if (link->given)
                        write_link(doc_object(earlier, NULL), link);
}

/* Until its mask has been read, there is no telling whether the claim alone would describe it. */
static bool is_as_stored(const Thread *thread) {
        return thread->inherited && !thread->traced;
}

static int write_process(Writer *writer, const Process *process) {
        _cleanup_(stored_masks_done) StoredMasks masks = {};
        Doc doc = doc_object(writer->processes, NULL), threads = doc_array(doc, "threads");
        int mixed = gather_masks(process, &masks);

        if (mixed < 0)
                return mixed;
        if (masks.original) {
                int claim = write_claim(writer, &masks);

                if (claim < 0)
                        return claim;
                doc_int(doc, "claim", claim);
        }

        doc_int(doc, "pid", process->pid);
        doc_int(doc, "start", (int64_t) process->start);
        doc_bytes(doc, "cgroup", process->cgroup ? process->cgroup->path : "/");
        doc_strings(doc, "lineages", &process->lineages, doc_bytes);
        FOREACH(thread, process->threads)
                if (thread->start != 0 && (mixed || thread->owner == MASK_PINNED || is_as_stored(thread)))
                        write_thread(doc_object(threads, NULL), thread);
        return 0;
}

static bool has_stored_alone(const ProcessTable *table) {
        FOREACH(process, table->processes)
                if ((*process)->stored_alone)
                        return true;
        return false;
}

int state_write_processes(Doc doc, const ProcessTable *table) {
        _cleanup_(writer_done) Writer writer = { doc_array(doc, "claims"), doc_array(doc, "processes") };

        /* A file of the first release is known by the lack of this key, and stays one until it has been followed. */
        if (!has_stored_alone(table))
                doc_int(doc, "heard_until", (int64_t) table->heard_until);
        FOREACH(process, table->processes) {
                /* One that has yet to be read was born after `heard_until`, and is found again as such. */
                int r = (*process)->fresh ? 0 : write_process(&writer, *process);

                if (r < 0)
                        return r;
        }
        return 0;
}

static int push_link(Provenance **history, json_object *given, json_object *original, bool doubtful) {
        _cleanup_(provenance_unrefp) Provenance *pushed = NULL;
        _cleanup_free_ PackedSet *given_cpus = NULL, *original_cpus = NULL;
        int r;

        r = state_read_set(given, &given_cpus);
        if (r < 0)
                return r;
        r = state_read_set(original, &original_cpus);
        if (r < 0)
                return r;
        if (packed_empty(original_cpus))
                return -EBADMSG;
        if (!doubtful && packed_empty(given_cpus))
                return 0;

        r = provenance_new(
                &(Provenance){
                        .original = original_cpus, .given = given_cpus, .doubtful = doubtful, .earlier = *history },
                &pushed);
        if (r < 0)
                return r;
        provenance_assign(history, pushed);
        return 0;
}

static int push_claim(Provenance **history, json_object *claim, json_object *original) {
        FIELD_FOREACH(mask, claim, "masks") {
                int r = push_link(history, mask, original, false);

                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_history(json_object *entry, json_object *claim, Thread *thread) {
        json_object *original = field(entry, "original") ?: field(claim, "original");
        int r;

        /* The first release stored a forced thread's original before the move, and its new mask only after. */
        if (field(entry, "original") && !field(entry, "given") && !field_bool(entry, "doubtful"))
                return push_claim(&thread->provenance, claim, original);

        for (size_t i = field_length(entry, "earlier"); i-- > 0;) {
                json_object *link = field_item(entry, "earlier", i);

                r = push_link(&thread->provenance, field(link, "given"), field(link, "original"),
                              field_bool(link, "doubtful"));
                if (r < 0)
                        return r;
        }
        return original ? push_link(&thread->provenance, field(entry, "given"), original, field_bool(entry, "doubtful"))
                        : 0;
}

static int read_thread(json_object *entry, json_object *claim, Process *process) {
        Thread *thread = process_mark_thread(process, (pid_t) field_int(entry, "tid"));

        if (!thread)
                return -ENOMEM;
        if (thread_reset(process, thread) < 0)
                return -ENOMEM;
        thread->start = field_int(entry, "start");
        thread->owner = field_bool(entry, "pinned") ? MASK_PINNED : MASK_DEFAULT;
        thread->inherited = true;
        return read_history(entry, claim, thread);
}

static int read_process(json_object *document, json_object *entry, ProcessTable *table) {
        json_object *claim = field(entry, "claim") ? field_item(document, "claims", field_int(entry, "claim")) : NULL;
        int64_t pid = field_int(entry, "pid");
        Process *process;
        int r;

        if (pid <= 1 || pid > INT_MAX || (field(entry, "claim") && !claim) || process_table_find(table, (pid_t) pid))
                return -EBADMSG;
        process = process_table_mark(table, (pid_t) pid);
        if (!process)
                return -ENOMEM;
        process->start = field_int(entry, "start");
        process->fresh = false;
        process->stored_alone = !field(document, "heard_until");

        r = process_set_cgroup(table, process,
                               field_text(entry, "cgroup")[0] == '/' ? field_text(entry, "cgroup") : "/");
        if (r < 0)
                return r;
        r = state_read_strings(entry, "lineages", &process->lineages);
        if (r < 0)
                return r;
        r = push_claim(&process->stored, claim, field(claim, "original"));
        if (r < 0)
                return r;

        FIELD_FOREACH(thread, entry, "threads") {
                r = read_thread(thread, claim, process);
                if (r < 0)
                        return r;
        }
        return 0;
}

int state_read_processes(json_object *document, ProcessTable *table) {
        table->heard_until = field_int(document, "heard_until");
        table->lost_events = true;

        FIELD_FOREACH(entry, document, "processes") {
                int r = read_process(document, entry, table);

                if (r < 0)
                        return r;
        }
        return 0;
}
