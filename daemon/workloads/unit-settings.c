/* SPDX-License-Identifier: MIT */
#include "workloads/unit-settings.h"
#include "base/text.h"
#include "workloads/systemd-conf.h"

#define VALUE_MAX 4096

/* systemd loads no template, so one is read through an instance. Its name is a number, for CPUAffinity=%i. */
#define PROBE_INSTANCE "8191"
#define PROBE_NUMBER 8191

typedef struct Merge {
        UnitSettings *settings;
        const char *id;
        bool after_ours;
} Merge;

static const struct {
        OwnPlacement flag;
        const char *key;
        const char *words; /* Those that it takes, each between blanks. */
        bool takes_list;
} own_keys[] = {
        { OWN_CPU_AFFINITY, "CPUAffinity", " numa ", true },
        { OWN_NUMA_POLICY, "NUMAPolicy", " preferred bind interleave local " },
        { OWN_NUMA_MASK, "NUMAMask", " all ", true },
        { OWN_ALLOWED_CPUS, "AllowedCPUs", "", true },
        { OWN_ALLOWED_NODES, "AllowedMemoryNodes", "", true },
        { OWN_DEFAULT_POLICY, "NUMAPolicy", " default " },
};

void unit_settings_done(UnitSettings *settings) {
        free(settings->name);
        free(settings->id);
        free(settings->slice);
        free(settings->affinity);
        cpuset_done(&settings->allowed);
        cpuset_done(&settings->at_startup);
        *settings = (UnitSettings){};
}

void unit_settings_list_done(UnitSettingsList *list) {
        FOREACH(settings, *list)
                unit_settings_done(settings);
        vector_done(list);
}

bool unit_settings_equal(const UnitSettings *a, const UnitSettings *b) {
        return streq_ptr(a->id, b->id) && streq_ptr(a->slice, b->slice) && a->found == b->found &&
               a->transient == b->transient && a->cpuset_varies == b->cpuset_varies &&
               a->has_last_word == b->has_last_word && a->own == b->own && packed_equal(a->affinity, b->affinity) &&
               cpuset_equal(&a->allowed, &b->allowed) && cpuset_equal(&a->at_startup, &b->at_startup);
}

const char *own_placement_key(OwnPlacement own) {
        FOREACH_ARRAY(entry, own_keys)
                if (own & entry->flag)
                        return entry->key;
        return NULL;
}

bool is_our_drop_in(const char *path) {
        return streq(last_component(path), DROP_IN_NAME) || streq(last_component(path), OLD_DROP_IN_NAME);
}

bool sorts_after_our_drop_in(const char *path) {
        return strcmp(last_component(path), DROP_IN_NAME) > 0;
}

const char *unit_settings_subject(const UnitSettings *settings, char buffer[static NAME_MAX + 1]) {
        return unit_is_template(settings->name) ? unit_instantiate(settings->name, PROBE_INSTANCE, buffer)
                                                : settings->name;
}

static bool shows_probe(const UnitSettings *settings, const char *slice) {
        const PackedSet *const lists[] = { settings->allowed.cpus, settings->allowed.nodes, settings->at_startup.cpus,
                                           settings->at_startup.nodes };

        FOREACH_ARRAY(list, lists)
                if (packed_has(*list, PROBE_NUMBER))
                        return true;
        return slice && strstr(slice, PROBE_INSTANCE);
}

int unit_settings_set_names(UnitSettings *settings, const char *id, const char *slice) {
        char template[NAME_MAX + 1];

        if (unit_is_template(settings->name) && unit_template(id, template))
                id = template;
        if (unit_is_template(settings->name) && packed_has(settings->affinity, PROBE_NUMBER))
                free(TAKE_PTR(settings->affinity));
        settings->cpuset_varies = (!isempty(slice) && !unit_name_valid(slice)) ||
                                  (unit_is_template(settings->name) && shows_probe(settings, slice));
        if (replace_string(&settings->id, streq(id, settings->name) ? NULL : id) < 0)
                return -ENOMEM;
        return replace_string(&settings->slice,
                              isempty(slice) || streq(slice, "-.slice") || settings->cpuset_varies ? NULL : slice);
}

/* A specifier that does not come from the unit's name is left as it is. */
static char *expand_specifiers(const char *value, const char *id, char ret[static VALUE_MAX]) {
        char prefix[NAME_MAX + 1], instance[NAME_MAX + 1] = "";

        ret[0] = '\0';
        unit_prefix(id, prefix);
        (void) unit_instance(id, instance);
        for (const char *p = value; *p; p++)
                switch (*p == '%' && p[1] && strchr("iIpjN", p[1]) ? *++p : '\0') {
                case 'i':
                case 'I':
                        text_append(ret, VALUE_MAX, "%s", instance);
                        break;
                case 'p':
                        text_append(ret, VALUE_MAX, "%s", prefix);
                        break;
                case 'j':
                        text_append(ret, VALUE_MAX, "%s", strchr(prefix, '-') ? strrchr(prefix, '-') + 1 : prefix);
                        break;
                case 'N':
                        text_append(ret, VALUE_MAX, "%.*s", (int) (strrchr(id, '.') - id), id);
                        break;
                default:
                        text_append(ret, VALUE_MAX, "%c", *p);
                }
        return ret;
}

/* One with a specifier left in it counts as unknown. */
static int merge_slice(UnitSettings *settings, const char *slice) {
        return endswith(slice, ".slice") && (unit_name_valid(slice) || strchr(slice, '%'))
                       ? replace_string(&settings->slice, slice)
                       : 0;
}

/* systemd passes over a value that it cannot read, and the earlier one stays. */
static void merge_own_placement(const Merge *merge, const char *key, const char *value) {
        UnitSettings *settings = merge->settings;
        OwnPlacement of_key = 0, set = 0;
        char word[32];
        Set ids;

        FORMAT(word, " %.20s ", value);
        FOREACH_ARRAY(entry, own_keys) {
                if (!streq(key, entry->key))
                        continue;
                of_key |= entry->flag;
                if ((!strchr(value, ' ') && strstr(entry->words, word)) ||
                    (entry->takes_list && systemd_conf_parse_list(value, &ids) >= 0 && !set_empty(ids)))
                        set |= entry->flag;
        }
        if (!set && !isempty(value))
                return;
        settings->own = (settings->own & ~of_key) | set;
        settings->has_last_word |= merge->after_ours && (of_key & ~OWN_CPUSET);
}

static int merge_assignment(const char *key, const char *value, void *userdata) {
        const Merge *merge = userdata;
        char expanded[VALUE_MAX];
        UnitSettings *settings = merge->settings;
        const struct {
                const char *key;
                PackedSet **field;
        } lists[] = {
                { "AllowedCPUs", &settings->allowed.cpus },
                { "AllowedMemoryNodes", &settings->allowed.nodes },
                { "StartupAllowedCPUs", &settings->at_startup.cpus },
                { "StartupAllowedMemoryNodes", &settings->at_startup.nodes },
        };

        if (strchr(value, '%') && !startswith(key, "NUMA"))
                value = expand_specifiers(value, merge->id, expanded);
        merge_own_placement(merge, key, value);
        if (streq(key, "CPUAffinity"))
                return systemd_conf_merge_list(&settings->affinity, streq(value, "numa") ? "" : value);
        FOREACH_ARRAY(list, lists)
                if (streq(key, list->key))
                        return systemd_conf_merge_list(list->field, value);
        return streq(key, "Slice") && !endswith(merge->id, ".slice") ? merge_slice(settings, value) : 0;
}

int unit_settings_merge_file(UnitSettings *settings, const Kernel *kernel, const char *path, const char *id) {
        const char *type = strrchr(id, '.') + 1;
        char section[32];

        FORMAT(section, "%c%s", toupper((unsigned char) type[0]), type + !!type[0]);
        return is_our_drop_in(path) ? 0
                                    : systemd_conf_parse(kernel, path, section, merge_assignment,
                                                         &(Merge){ settings, id, sorts_after_our_drop_in(path) });
}
