/* SPDX-License-Identifier: MIT */
#include <fcntl.h>

#include "base/document.h"
#include "base/log.h"
#include "kernel/files.h"
#include "undo/state-file.h"
#include "undo/state-format.h"

/* One damaged file must not cost the originals. */
#define STATE_COPY_PATH STATE_DIRECTORY "/state.copy.json"

static void set_aside(const Kernel *kernel, const char *path, int error) {
        _cleanup_close_ int folder = kernel_open_confined(kernel, STATE_DIRECTORY, O_PATH | O_DIRECTORY, 0);
        bool newer = error == -EPROTONOSUPPORT;
        char name[NAME_MAX];

        FORMAT(name, "%s.%s", last_component(path), newer ? "newer" : "damaged");
        (void) renameat(folder, last_component(path), folder, name);
        log_warning("%s/%s %s; it is kept as %s.", kernel_root(kernel), path,
                    newer ? "is from a later version of numatune" : "is damaged", name);
}

static int load_file(const Kernel *kernel, const char *path, const IdSpaces *ids, Undo *ret, ProcessTable *ret_table) {
        _cleanup_free_ char *text = NULL;
        int r = kernel_read_text(kernel, &text, "%s", path);

        if (r < 0)
                return r;
        if (r == FACT_ABSENT)
                return kernel_exists(kernel, "%s", path) ? -EBADMSG : -ENOENT;
        return state_parse(text, ids, ret, ret_table);
}

int state_load(const Kernel *kernel, const IdSpaces *ids, bool owner, Undo *ret, ProcessTable *ret_table) {
        static const char *const paths[] = { STATE_PATH, STATE_COPY_PATH };
        bool lost = false;

        FOREACH_ARRAY(path, paths) {
                int r = load_file(kernel, *path, ids, ret, ret_table);

                if (r >= 0)
                        ret->dirty = path != paths;
                if (r >= 0 || is_shortage(r))
                        return r;
                if (r != -ENOENT && owner) {
                        set_aside(kernel, *path, r);
                        lost = true;
                }
        }
        if (lost)
                log_warning("Starting without the earlier state: 'revert' will lead back only to the placements of "
                            "this moment.");

        *ret = (Undo){};
        *ret_table = (ProcessTable){};
        return 0;
}

int state_store(const Kernel *kernel, Undo *undo, const ProcessTable *table) {
        _cleanup_(json_object_putp) json_object *document = NULL;
        const char *text;
        int r;

        if (!undo->dirty && undo->stored_changes == table->n_stored_changes)
                return 0;

        r = state_serialize(undo, table, &document);
        if (r < 0)
                return r;
        /* The extras of an entry that has gone must not pass to a later one of the same name. */
        r = undo->extras ? state_collect_extras(document, &undo->extras) : 0;
        if (r < 0)
                return r;
        text = document_text(document, false);
        if (!text)
                return -ENOMEM;
        r = kernel_replace_file(kernel, STATE_PATH, text);
        if (r < 0)
                return r;
        /* An outdated copy would be worse than none. */
        if (kernel_replace_file(kernel, STATE_COPY_PATH, text) < 0)
                (void) kernel_remove(kernel, STATE_COPY_PATH, 0);

        FOREACH(record, undo->irqs)
                record->original_stored = record->original;
        FOREACH(original, undo->steering)
                original->stored = true;
        undo->dirty = false;
        undo->stored_changes = table->n_stored_changes;
        return 0;
}

size_t state_count_unknown_settings(const Undo *undo) {
        return field_length(undo->unknown, "steering");
}
