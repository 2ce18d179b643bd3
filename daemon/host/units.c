/* SPDX-License-Identifier: MIT */
#include "host/units.h"
#include "base/text.h"

/* In systemd's order of precedence. */
static const char *const unit_paths[] = {
        "etc/systemd/system.control",  "run/systemd/system.control",   "run/systemd/transient",
        "run/systemd/generator.early", "etc/systemd/system",           "run/systemd/system",
        "run/systemd/generator",       "usr/local/lib/systemd/system", "lib/systemd/system",
        "usr/lib/systemd/system",      "run/systemd/generator.late",
};

static const char *const placement_keys[] = { "CPUAffinity", "NUMAPolicy", "AllowedCPUs", "AllowedMemoryNodes" };

bool unit_name_valid(const char *unit) {
        if (strlen(unit) > NAME_MAX - strlen(".d") || unit[0] == '.' || !strchr(unit, '.'))
                return false;
        for (const char *p = unit; *p; p++)
                if (!isalnum((unsigned char) *p) && !strchr(":-_.\\@", *p))
                        return false;
        return true;
}

bool unit_is_template(const char *unit) {
        const char *at = strchr(unit, '@');

        return at && at + 1 == strrchr(unit, '.');
}

bool unit_instance(const char *unit, char ret[static NAME_MAX + 1]) {
        const char *at = strchr(unit, '@'), *dot = strrchr(unit, '.');

        if (!at || !dot || dot <= at + 1)
                return false;
        text_format(ret, NAME_MAX + 1, "%.*s", (int) (dot - at - 1), at + 1);
        return true;
}

bool unit_template(const char *unit, char ret[static NAME_MAX + 1]) {
        if (!unit_instance(unit, ret))
                return false;
        text_format(ret, NAME_MAX + 1, "%.*s@%s", (int) strcspn(unit, "@"), unit, strrchr(unit, '.'));
        return true;
}

static int add_units(const Root *root, const char *folder, bool descend, Strings *units) {
        _cleanup_(strings_done) Strings names = {};
        char path[PATH_MAX];

        if (root_list(root, &names, "%s", folder) < 0)
                return -ENOMEM;
        FOREACH(slot, names) {
                char *name = *slot;

                if (descend && (endswith(name, ".wants") || endswith(name, ".requires")) &&
                    add_units(root, FORMAT(path, "%s/%s", folder, name), false, units) < 0)
                        return -ENOMEM;
                /* A folder that holds only our drop-in is no sign of a unit. */
                if (endswith(name, ".service.d") && !streq(folder, "run/systemd/system"))
                        name[strlen(name) - strlen(".d")] = '\0';
                if (endswith(name, ".service") && !endswith(name, "-.service") && unit_name_valid(name) &&
                    strings_add(units, name) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int units_list(const Root *root, Strings *ret) {
        FOREACH_ARRAY(folder, unit_paths)
                if (add_units(root, *folder, true, ret) < 0)
                        return -ENOMEM;
        strings_sort(ret);
        for (size_t i = ret->n; i-- > 1;)
                if (streq(ret->items[i], ret->items[i - 1])) {
                        free(ret->items[i]);
                        vector_remove(ret, i);
                }
        return 0;
}

bool unit_has_drop_in(const Root *root, const char *unit, const char *name) {
        FOREACH_ARRAY(folder, unit_paths)
                if (root_exists(root, "%s/%s.d/%s", *folder, unit, name))
                        return true;
        return false;
}

/* Returns 1 if the file exists. An empty assignment takes back the earlier ones. */
static int scan_file(const Root *root, const char *path, bool set[static ELEMENTSOF(placement_keys)]) {
        _cleanup_free_ char *text = NULL;
        int r = root_read_text(root, &text, "%s", path);

        if (r < 0)
                return only_oom(r);
        LINE_FOREACH(line, text) {
                char *value = line;
                const char *key = strip(strsep(&value, "="));

                for (size_t i = 0; value && i < ELEMENTSOF(placement_keys); i++)
                        if (streq(key, placement_keys[i]))
                                set[i] = !isempty(strip(value)) && !streq(strip(value), "default");
        }
        return 1;
}

static int list_drop_ins(const Root *root, const char *folder, const char *unit, Strings *paths) {
        _cleanup_(strings_done) Strings names = {};

        if (root_list(root, &names, "%s/%s.d", folder, unit) < 0)
                return -ENOMEM;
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

int unit_read_own_placement(const Root *root, const char *unit, const char **ret) {
        _cleanup_(strings_done) Strings drop_ins = {};
        char template[NAME_MAX + 1], path[PATH_MAX];
        const char *names[] = { unit, unit_template(unit, template) ? template : NULL };
        bool set[ELEMENTSOF(placement_keys)] = {};
        int found = 0;

        FOREACH_ARRAY(name, names)
                FOREACH_ARRAY(folder, unit_paths) {
                        if (!*name)
                                continue;
                        if (found == 0)
                                found = scan_file(root, FORMAT(path, "%s/%s", *folder, *name), set);
                        if (found < 0 || list_drop_ins(root, *folder, *name, &drop_ins) < 0)
                                return -ENOMEM;
                }
        vector_sort(&drop_ins, compare_file_names);
        FOREACH(drop_in, drop_ins)
                if (scan_file(root, *drop_in, set) < 0)
                        return -ENOMEM;

        *ret = NULL;
        for (size_t i = ELEMENTSOF(placement_keys); i-- > 0;)
                if (set[i])
                        *ret = placement_keys[i];
        return 0;
}
