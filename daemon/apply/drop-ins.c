/* SPDX-License-Identifier: MIT */
/* The actuator for drop-ins. The caller has PID 1 reload afterwards. */

#include <fcntl.h>

#include "apply/drop-in-history.h"
#include "apply/systemd.h"
#include "base/log.h"
#include "kernel/files.h"
#include "workloads/unit-settings.h"

#define FOLDER "run/systemd/system/%s.d"

/* Returns 1 if the file has to be written. */
static int differs(const Applier *applier, const DropIn *wanted) {
        const DropIn *known = drop_ins_find(&applier->inputs->undo.drop_ins, wanted->unit);
        _cleanup_free_ char *text = NULL;
        int r;

        if (!known || !streq(known->text, wanted->text))
                return 1;
        if (!applier->thorough)
                return 0;
        r = kernel_read_text(applier->inputs->host.kernel, &text, FOLDER "/" DROP_IN_NAME, wanted->unit);
        return r < 0 ? r
                     : !streq_ptr(text, wanted->text) ||
                               kernel_exists(applier->inputs->host.kernel, FOLDER "/" OLD_DROP_IN_NAME, wanted->unit);
}

static int note_drop_ins(Applier *applier) {
        Inputs *inputs = applier->inputs;

        if (!(applier->plan->writes & WRITES_DROP_INS))
                return 0;

        FOREACH(wanted, applier->plan->drop_ins) {
                int r = differs(applier, wanted);
                DropInWrite *write;

                if (r == 0)
                        continue;
                if (r < 0)
                        return r;
                write = vector_push(&applier->drop_ins_to_write);
                if (!write)
                        return -ENOMEM;
                write->wanted = wanted;
                drop_in_summarize(drop_ins_find(&inputs->undo.drop_ins, wanted->unit), write->before);
                r = undo_note_drop_in(&inputs->undo, wanted);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Returns 1 if there was such a file. */
static int remove_name(Applier *applier, const char *unit, const char *name) {
        const Kernel *kernel = applier->inputs->host.kernel;
        char path[PATH_MAX];
        int r;

        if (!kernel_exists(kernel, "%s", FORMAT(path, FOLDER "/%s", unit, name)))
                return 0;
        systemd_owe_reload(kernel);
        r = kernel_remove(kernel, path, 0);
        if (r < 0)
                return r;
        applier->drop_ins_changed = true;
        return 1;
}

/* `before` sums up the file, or is NULL if its record does. */
static int remove_file(Applier *applier, const char *unit, const char *before) {
        int old = remove_name(applier, unit, OLD_DROP_IN_NAME), r = remove_name(applier, unit, DROP_IN_NAME);
        char path[PATH_MAX], summary[DROP_IN_SUMMARY_MAX];

        if (old < 0 || r < 0 || old + r == 0)
                return MIN(old, r);
        (void) kernel_remove(applier->inputs->host.kernel, FORMAT(path, FOLDER, unit), AT_REMOVEDIR);
        before = before ?: drop_in_summarize(drop_ins_find(&applier->inputs->undo.drop_ins, unit), summary);
        /* The journal has the entry also if there is no memory to keep it. */
        (void) tell_drop_in(applier, unit, before, NULL);
        return 0;
}

static void note_failure(Applier *applier, const char *unit, const char *verb, int error) {
        applier->n_failed++;
        if (applier->shortfalls)
                shortfalls_add(applier->shortfalls, "%s: cannot %s its drop-in: %s", unit, verb, strerror(-error));
        else
                history_say_once(applier->history, LOG_WARNING, "%s: cannot %s its drop-in: %s", unit, verb,
                                 strerror(-error));
}

static int remove_drop_ins(Applier *applier) {
        FOREACH(unit, applier->plan->drop_in_removals) {
                int r = remove_file(applier, *unit, NULL);

                if (r < 0)
                        note_failure(applier, *unit, "remove", r);
                else
                        undo_forget_drop_in(&applier->inputs->undo, *unit);
        }
        return 0;
}

static int write_file(Applier *applier, const DropInWrite *write) {
        const DropIn *drop_in = write->wanted;
        const Kernel *kernel = applier->inputs->host.kernel;
        char path[PATH_MAX];
        int r;

        systemd_owe_reload(kernel);
        r = kernel_replace_file(kernel, FORMAT(path, FOLDER "/" DROP_IN_NAME, drop_in->unit), drop_in->text);
        if (r < 0)
                return r;
        (void) tell_drop_in(applier, drop_in->unit, write->before, drop_in);
        applier->drop_ins_changed = true;

        /* An instance that has a drop-in counts as installed. */
        if (strchr(drop_in->unit, '@'))
                inputs_mark(applier->inputs, STALE_UNITS);
        return remove_name(applier, drop_in->unit, OLD_DROP_IN_NAME);
}

static void withdraw(Applier *applier, const char *unit, const char *before) {
        if (remove_file(applier, unit, before) >= 0)
                undo_forget_drop_in(&applier->inputs->undo, unit);
}

static void write_drop_in(Applier *applier, const DropInWrite *write) {
        int r = applier->store_error < 0 ? applier->store_error : write_file(applier, write);
        const DropIn *drop_in = write->wanted;
        char template[NAME_MAX + 1];

        if (r >= 0)
                return;
        if (applier->store_error >= 0)
                note_failure(applier, drop_in->unit, "write", r);

        /* One that cannot be brought up to date must at least do no harm, nor may the one that it stands in for. */
        withdraw(applier, drop_in->unit, write->before);
        if (unit_template(drop_in->unit, template))
                withdraw(applier, template, NULL);
}

static int write_drop_ins(Applier *applier) {
        for (int templates = false; templates <= true; templates++)
                FOREACH(write, applier->drop_ins_to_write)
                        if (unit_is_template(write->wanted->unit) == templates &&
                            drop_ins_find(&applier->inputs->undo.drop_ins, write->wanted->unit))
                                write_drop_in(applier, write);
        return 0;
}

const Actuator drop_in_actuator = { WRITES_DROP_INS | WRITES_REMOVALS, note_drop_ins, remove_drop_ins, write_drop_ins };
