/* SPDX-License-Identifier: MIT */
#include "apply/placement.h"
#include "base/log.h"

#define MOVES_IN_BRIEF 8
#define LIST_LENGTH_MAX 32
#define UNITS_MAX 16

/* The members that point to text. */
#define TEXTS_OF(placement)                                                                               \
        {                                                                                                 \
                &(placement)->subject, &(placement)->device_id, &(placement)->rule, &(placement)->units,  \
                        &(placement)->names, &(placement)->from, &(placement)->to, &(placement)->message, \
                        &(placement)->detail                                                              \
        }

const char *action_name(Action action) {
        static const char *const names[N_ACTIONS] = {
                [ACTION_MOVE_IRQS] = "move-irqs",
                [ACTION_RESTORE_IRQS] = "restore-irqs",
                [ACTION_MOVE_THREADS] = "move-threads",
                [ACTION_RESTORE_THREADS] = "restore-threads",
                [ACTION_MOVE_PAGES] = "move-pages",
                [ACTION_SET_STEERING] = "set-steering",
                [ACTION_RESTORE_STEERING] = "restore-steering",
                [ACTION_WRITE_DROP_IN] = "write-drop-in",
                [ACTION_REMOVE_DROP_IN] = "remove-drop-in",
                [ACTION_HOLD_BACK] = "hold-back",
                [ACTION_REGISTER] = "register",
                [ACTION_UNREGISTER] = "unregister",
                [ACTION_RELOAD] = "reload",
                [ACTION_REQUEST] = "request",
                [ACTION_NOTE] = "note",
        };

        assert(action < N_ACTIONS);
        return names[action];
}

void placement_done(Placement *placement) {
        const char **texts[] = TEXTS_OF(placement);

        FOREACH_ARRAY(text, texts)
                free((char *) TAKE_PTR(**text));
}

int placement_copy(const Placement *placement, Placement *ret) {
        Placement copy = *placement;
        const char **texts[] = TEXTS_OF(&copy);
        bool failed = false;

        FOREACH_ARRAY(text, texts)
                if (**text) {
                        **text = strdup(**text);
                        failed |= !**text;
                }
        if (failed) {
                placement_done(&copy);
                return -ENOMEM;
        }
        *ret = copy;
        return 0;
}

/* journalctl matches this field for -u if the sender is root. UNIT= counts only from PID 1. */
static void add_units(LogFields *fields, const char *units) {
        for (unsigned n = 0; !isempty(units) && n < UNITS_MAX; n++) {
                size_t length = strcspn(units, " ");

                log_fields_addf(fields, "OBJECT_SYSTEMD_UNIT=%.*s", (int) length, units);
                units += length + strspn(units + length, " ");
        }
}

void placement_log(const Placement *placement, const char *cpus) {
        bool is_note = placement_is_note(placement);
        const char *subject = placement->subject;
        LogFields fields = {};

        log_fields_add(&fields, "MESSAGE_ID", is_note ? NOTE_MESSAGE_ID : PLACEMENT_MESSAGE_ID);
        log_fields_add(&fields, placement->kind == SUBJECT_DEVICE ? "NUMATUNE_DEVICE" : "NUMATUNE_SERVICE", subject);
        log_fields_add(&fields, "NUMATUNE_DEVICE_ID", placement->device_id);
        log_fields_add(&fields, "NUMATUNE_RULE", placement->rule);
        log_fields_add(&fields, "NUMATUNE_ACTION", action_name(placement->action));
        log_fields_add(&fields, "NUMATUNE_CAUSE", cause_name(placement->cause));
        log_fields_addf(&fields, "NUMATUNE_TIME_USEC=%ju", (uintmax_t) placement->time);
        if (placement->count > 0)
                log_fields_addf(&fields, "NUMATUNE_COUNT=%ju", (uintmax_t) placement->count);
        if (placement->n_jobs > 0)
                log_fields_addf(&fields, "NUMATUNE_JOBS=%u", placement->n_jobs);
        add_units(&fields, placement->units);
        log_fields_add(&fields, "NUMATUNE_FROM", placement->from);
        log_fields_add(&fields, "NUMATUNE_TO", placement->to);
        if (!is_note) {
                log_fields_add(&fields, "NUMATUNE_CPUS", cpus ?: "");
                log_fields_add(&fields, "NUMATUNE_MOVES", placement->detail ?: "");
        }
        log_fields_add(&fields, "NUMATUNE_NAMES", placement->names);

        log_full(placement->level ?: LOG_INFO, 0, fields.list, "%s%s%s", subject ?: "", subject ? ": " : "",
                 placement->message);
}

bool names_contain(const char *names, const char *name) {
        size_t length = strlen(name);

        for (const char *p = names; p && length > 0 && (p = strstr(p, name)); p++)
                if ((p == names || p[-1] == ' ') && (p[length] == ' ' || p[length] == '\0'))
                        return true;
        return false;
}

void names_add(char *names, size_t size, const char *name) {
        if (!isempty(name) && strlen(names) + strlen(name) + 2 <= size && !names_contain(names, name))
                text_append(names, size, "%s%s", names[0] ? " " : "", name);
}

char *detail_shorten(const char *detail, char *buffer, size_t size) {
        const char *end = NULL;
        unsigned n = 1;

        for (const char *p = detail; (p = strstr(p, ", ")); p++)
                if (n++ == MOVES_IN_BRIEF)
                        end = p;
        if (!end)
                return text_format(buffer, size, "%s", detail);
        return text_format(buffer, size, "%.*s and %u more", (int) (end - detail), detail, n - MOVES_IN_BRIEF);
}

static char *describe_set(const char *noun, Set set, char buffer[static 64]) {
        char list[SET_TEXT_MAX];

        if (strlen(set_format_list(set, list)) > LIST_LENGTH_MAX)
                return text_format(buffer, 64, "%d %ss", set_count(set), noun);
        return text_format(buffer, 64, "%s%s %s", noun, plural(set_count(set)), list);
}

char *describe_cpus(Set cpus, char buffer[static 64]) {
        return describe_set("CPU", cpus, buffer);
}

char *list_cpus_briefly(Set cpus, char buffer[static 64]) {
        char list[SET_TEXT_MAX];

        if (strlen(set_format_list(cpus, list)) > LIST_LENGTH_MAX)
                return describe_cpus(cpus, buffer);
        return text_format(buffer, 64, "%s", list[0] ? list : "none");
}

char *describe_nodes_briefly(Set nodes, char buffer[static 64]) {
        return describe_set("node", nodes, buffer);
}
