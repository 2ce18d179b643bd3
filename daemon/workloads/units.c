/* SPDX-License-Identifier: MIT */
#include "workloads/units.h"
#include "base/text.h"

/* In systemd's order of precedence. */
static const char *const unit_paths[] = {
        "etc/systemd/system.control",  "run/systemd/system.control",   "run/systemd/transient",
        "run/systemd/generator.early", "etc/systemd/system",           "run/systemd/system",
        "run/systemd/generator",       "usr/local/lib/systemd/system", "lib/systemd/system",
        "usr/lib/systemd/system",      "run/systemd/generator.late",
};

static const char *const placement_keys[] = { "CPUAffinity", "NUMAPolicy", "AllowedCPUs", "AllowedMemoryNodes" };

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
                /* A folder that holds only our drop-in is no sign of a unit. */
                if (endswith(name, ".service.d") && !streq(folder, "run/systemd/system"))
                        name[strlen(name) - strlen(".d")] = '\0';
                if (endswith(name, ".service") && !endswith(name, "-.service") && unit_name_valid(name) &&
                    strings_add(units, name) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int units_list(const Kernel *kernel, Strings *ret) {
        FOREACH_ARRAY(folder, unit_paths) {
                int r = add_units(kernel, *folder, true, ret);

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

bool unit_has_drop_in(const Kernel *kernel, const char *unit, const char *name) {
        FOREACH_ARRAY(folder, unit_paths)
                if (kernel_exists(kernel, "%s/%s.d/%s", *folder, unit, name))
                        return true;
        return false;
}

/* Returns FACT_*. An empty assignment takes back the earlier ones. */
static int scan_file(const Kernel *kernel, const char *path, bool set[static ELEMENTSOF(placement_keys)]) {
        _cleanup_free_ char *text = NULL;
        int r = kernel_read_text(kernel, &text, "%s", path);

        if (r != FACT_FOUND)
                return r;
        LINE_FOREACH(line, text) {
                char *value = line;
                const char *key = strip(strsep(&value, "="));

                for (size_t i = 0; value && i < ELEMENTSOF(placement_keys); i++)
                        if (streq(key, placement_keys[i]))
                                set[i] = !isempty(strip(value)) && !streq(strip(value), "default");
        }
        return FACT_FOUND;
}

static int list_drop_ins(const Kernel *kernel, const char *folder, const char *unit, Strings *paths) {
        _cleanup_(strings_done) Strings names = {};
        int r = kernel_list(kernel, &names, "%s/%s.d", folder, unit);

        if (r < 0)
                return r;
        FOREACH(name, names) {
                bool shadowed = !endswith(*name, ".conf") || streq(*name, DROP_IN_NAME);

                FOREACH(path, *paths)
                        shadowed |= streq(last_component(*path), *name);
                if (!shadowed && strings_addf(paths, "%s/%s.d/%s", folder, unit, *name) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int compare_file_names(const void *a, const void *b) {
        return strcmp(last_component(*(char *const *) a), last_component(*(char *const *) b));
}

int unit_read_own_placement(const Kernel *kernel, const char *unit, const char **ret) {
        _cleanup_(strings_done) Strings drop_ins = {};
        char template[NAME_MAX + 1], path[PATH_MAX];
        const char *names[] = { unit, unit_template(unit, template) ? template : NULL };
        bool set[ELEMENTSOF(placement_keys)] = {};
        int r, found = FACT_ABSENT;

        FOREACH_ARRAY(name, names)
                FOREACH_ARRAY(folder, unit_paths) {
                        if (!*name)
                                continue;
                        if (found == FACT_ABSENT)
                                found = scan_file(kernel, FORMAT(path, "%s/%s", *folder, *name), set);
                        if (found < 0)
                                return found;
                        r = list_drop_ins(kernel, *folder, *name, &drop_ins);
                        if (r < 0)
                                return r;
                }
        vector_sort(&drop_ins, compare_file_names);
        FOREACH(drop_in, drop_ins) {
                r = scan_file(kernel, *drop_in, set);
                if (r < 0)
                        return r;
        }

        *ret = NULL;
        for (size_t i = ELEMENTSOF(placement_keys); i-- > 0;)
                if (set[i])
                        *ret = placement_keys[i];
        return 0;
}
