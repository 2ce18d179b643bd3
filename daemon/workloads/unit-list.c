/* SPDX-License-Identifier: MIT */
/* Which services are installed. PID 1 knows only those that it has loaded, and none of an instance's drop-ins. */

#include "base/text.h"
#include "workloads/unit-files.h"

/* A folder that holds only our drop-in is no sign of a unit. */
static int has_others_drop_in(const Kernel *kernel, const char *folder, const char *name) {
        _cleanup_(strings_done) Strings files = {};
        int r = kernel_list(kernel, &files, "%s/%s", folder, name);

        FOREACH(file, files)
                if (r >= 0 && !is_our_drop_in(*file))
                        return true;
        return MIN(r, 0);
}

static int add_units(const Kernel *kernel, const char *folder, bool descend, Strings *units) {
        _cleanup_(strings_done) Strings names = {};
        char path[PATH_MAX];
        int r = kernel_list(kernel, &names, "%s", folder);

        if (r < 0)
                return r;
        FOREACH(slot, names) {
                char *name = *slot;

                if (descend && (endswith(name, ".wants") || endswith(name, ".requires"))) {
                        r = add_units(kernel, FORMAT(path, "%s/%s", folder, name), false, units);
                        if (r < 0)
                                return r;
                }
                r = endswith(name, ".service.d") ? has_others_drop_in(kernel, folder, name) : false;
                if (r < 0)
                        return r;
                if (r > 0)
                        name[strlen(name) - strlen(".d")] = '\0';
                if (endswith(name, ".service") && !endswith(name, "-.service") && unit_name_valid(name) &&
                    strings_add(units, name) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* An instance's settings may stand under an alias of its template, or under a prefix such as "a-@1.service". */
static int add_instances_meant(const UnitFiles *files, const char *name, Strings *units) {
        char instance[NAME_MAX + 1], prefix[NAME_MAX + 1], id[NAME_MAX + 1];

        if (!unit_instance(name, instance))
                return 0;
        if (!endswith(unit_prefix(name, prefix), "-"))
                return unit_files_resolve(files, name, id) && !streq(id, name) && unit_name_valid(id)
                               ? strings_add(units, id)
                               : 0;

        FOREACH(entry, files->entries)
                if (endswith(entry->name, "@.service") && startswith(entry->name, prefix) &&
                    unit_files_resolve(files, unit_instantiate(entry->name, instance, (char[NAME_MAX + 1]){}), id) &&
                    unit_name_valid(id) && strings_add(units, id) < 0)
                        return -ENOMEM;
        return 0;
}

int units_list(const Kernel *kernel, Strings *ret) {
        _cleanup_(unit_files_done) UnitFiles files = {};
        int r;

        for (unsigned index = 0; unit_folder(index); index++) {
                r = add_units(kernel, unit_folder(index), true, ret);
                if (r < 0)
                        return r;
        }
        r = unit_files_open(&files, kernel);
        if (r < 0)
                return r;
        for (size_t i = ret->n; i-- > 0;) {
                r = add_instances_meant(&files, ret->items[i], ret);
                if (r < 0)
                        return r;
        }

        strings_sort(ret);
        for (size_t i = ret->n; i-- > 1;)
                if (streq(ret->items[i], ret->items[i - 1])) {
                        free(ret->items[i]);
                        vector_remove(ret, i);
                }
        return 0;
}
