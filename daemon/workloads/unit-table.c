/* SPDX-License-Identifier: MIT */
#include "workloads/unit-table.h"
#include "base/log.h"
#include "base/text.h"
#include "workloads/pid1.h"
#include "workloads/unit-files.h"

/* Where one batch of answers comes from. */
typedef struct Source {
        const Kernel *kernel;
        sd_bus *bus;
        UnitFiles files;
        Strings slices; /* Those that the batch has. */
} Source;

static int compare_name(const void *name, const void *unit) {
        return strcmp(name, (*(Unit *const *) unit)->settings.name);
}

static void unit_free(Unit *unit) {
        unit_settings_done(&unit->settings);
        cpuset_done(&unit->effective);
        free(unit);
}

DEFINE_CLEANUP(Unit *, unit_free)

void unit_table_done(UnitTable *table) {
        FOREACH(unit, table->units)
                unit_free(*unit);
        vector_done(&table->units);
}

static Unit *find_unit(const UnitTable *table, const char *name) {
        Unit **found = vector_find(&table->units, name, compare_name);

        return found ? *found : NULL;
}

const Unit *unit_table_find(const UnitTable *table, const char *name) {
        return find_unit(table, name);
}

Unit *unit_table_want(UnitTable *table, const char *name) {
        _cleanup_(unit_freep) Unit *fresh = NULL;
        Unit **slot = vector_find(&table->units, name, compare_name);

        if (!slot) {
                fresh = calloc(1, sizeof(Unit));
                if (!fresh || replace_string(&fresh->settings.name, name) < 0)
                        return NULL;
                slot = vector_insert(&table->units, vector_bound(&table->units, name, compare_name));
                if (!slot)
                        return NULL;
                fresh->due = true;
                *slot = TAKE_PTR(fresh);
        }
        (*slot)->wanted = true;
        return *slot;
}

void unit_table_forget_unwanted(UnitTable *table) {
        size_t kept = 0;

        FOREACH(unit, table->units)
                for (Unit *slice = (*unit)->slice; (*unit)->wanted && slice; slice = slice->slice)
                        slice->wanted = true;

        FOREACH(unit, table->units)
                if (TAKE((*unit)->wanted, false))
                        table->units.items[kept++] = *unit;
                else
                        unit_free(*unit);
        table->units.n = kept;
}

void unit_table_expire(UnitTable *table) {
        FOREACH(unit, table->units)
                (*unit)->due = true;
}

bool unit_table_asks_pid1(const UnitTable *table, const Kernel *kernel) {
        return !table->files_only && pid1_is_systemd(kernel);
}

static int add_question(UnitSettingsList *list, const char *name) {
        UnitSettings *settings = vector_push(list);

        return settings ? replace_string(&settings->name, name) : -ENOMEM;
}

int unit_table_take_questions(UnitTable *table, UnitSettingsList *ret) {
        FOREACH(unit, table->units)
                if ((*unit)->due && add_question(ret, (*unit)->settings.name) < 0)
                        return -ENOMEM;
        FOREACH(unit, table->units)
                (*unit)->due = false;
        return 0;
}

static void source_done(Source *source) {
        sd_bus_close_unref(source->bus);
        unit_files_done(&source->files);
        strings_done(&source->slices);
}

/* The files stand in for a PID 1 that does not answer. */
static int read_settings(Source *source, UnitSettings *settings) {
        int r;

        if (source->bus) {
                r = pid1_read_settings(source->bus, source->kernel, settings);
                if (r >= 0 || is_shortage(r))
                        return r;
                log_errno(r == -ETIMEDOUT ? LOG_NOTICE : LOG_DEBUG, r,
                          "Reading the files of %s, as systemd cannot be asked", settings->name);
                if (r == -ETIMEDOUT)
                        source->bus = sd_bus_close_unref(source->bus);
        }
        r = source->files.kernel ? 0 : unit_files_open(&source->files, source->kernel);
        return r < 0 ? r : unit_files_read_settings(&source->files, settings);
}

int unit_settings_read(UnitSettingsList *list, const Kernel *kernel, bool from_pid1) {
        _cleanup_(source_done) Source source = { kernel };
        int r = from_pid1 && list->n > 0 ? pid1_connect(&source.bus) : 0;

        if (is_shortage(r))
                return r;
        FOREACH(settings, *list)
                if (endswith(settings->name, ".slice") && strings_add(&source.slices, settings->name) < 0)
                        return -ENOMEM;

        for (size_t i = 0; i < list->n; i++) {
                const char *slice;

                r = read_settings(&source, &list->items[i]);
                if (r < 0)
                        return r;
                slice = list->items[i].slice;
                if (slice && !strings_contain(&source.slices, slice) &&
                    (strings_add(&source.slices, slice) < 0 || add_question(list, slice) < 0))
                        return -ENOMEM;
        }
        return 0;
}

int unit_table_guess_ids(UnitTable *table, const Kernel *kernel) {
        _cleanup_(unit_files_done) UnitFiles files = {};
        int r = unit_files_open(&files, kernel);

        if (r < 0)
                return r;
        FOREACH(unit, table->units) {
                _cleanup_(unit_settings_done) UnitSettings guess = {};

                if (!(*unit)->named || (*unit)->answered)
                        continue;
                r = replace_string(&guess.name, (*unit)->settings.name);
                if (r < 0)
                        return r;
                r = unit_files_read_settings(&files, &guess);
                if (r < 0)
                        return r;
                SWAP((*unit)->settings.id, guess.id);
        }
        return 0;
}

static bool lies_within(const Unit *unit, const Unit *slice) {
        while (unit && unit != slice)
                unit = unit->slice;
        return unit;
}

int unit_table_take_answers(UnitTable *table, UnitSettingsList *list) {
        bool changed = false;

        /* All slices are made first, so that no unit counts as answered without its own. */
        FOREACH(answer, *list) {
                Unit *slice = answer->slice ? find_unit(table, answer->slice) : NULL;

                if (!answer->slice || slice)
                        continue;
                slice = unit_table_want(table, answer->slice);
                if (!slice)
                        return -ENOMEM;
                slice->due = slice->wanted = false;
        }
        FOREACH(answer, *list) {
                Unit *unit = find_unit(table, answer->name);
                Unit *slice = answer->slice ? find_unit(table, answer->slice) : NULL;

                if (!unit)
                        continue;
                changed |= !TAKE(unit->answered, true) || !unit_settings_equal(&unit->settings, answer);
                unit->slice = lies_within(slice, unit) ? NULL : slice;
                SWAP(unit->settings, *answer);
        }
        return changed;
}

int unit_table_read(UnitTable *table, const Kernel *kernel, bool from_pid1) {
        _cleanup_(unit_settings_list_done) UnitSettingsList list = {};
        int r;

        r = unit_table_take_questions(table, &list);
        if (r >= 0)
                r = unit_settings_read(&list, kernel, from_pid1);
        if (r >= 0)
                r = unit_table_take_answers(table, &list);
        if (r < 0)
                unit_table_expire(table);
        return r;
}

char *slice_cgroup(const Unit *slice, char ret[static PATH_MAX]) {
        ret[0] = '\0';
        if (slice && !streq(slice->settings.name, "-.slice"))
                text_append(slice_cgroup(slice->slice, ret), PATH_MAX, "/%s", slice->settings.name);
        return ret;
}

int unit_table_read_cgroups(UnitTable *table, const Kernel *kernel) {
        bool changed = false;

        FOREACH(unit, table->units) {
                char path[PATH_MAX];
                int r = endswith((*unit)->settings.name, ".slice")
                                ? cpuset_refresh(&(*unit)->effective, kernel, slice_cgroup(*unit, path))
                                : 0;

                if (r < 0)
                        return r;
                changed |= r;
        }
        return changed;
}
