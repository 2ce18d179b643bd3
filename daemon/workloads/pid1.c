/* SPDX-License-Identifier: MIT */
#include <linux/mempolicy.h>

#include "base/text.h"
#include "workloads/pid1.h"

/* The properties that matter of one unit. The texts point into PID 1's answer. */
typedef struct Properties {
        const char *id, *slice, *load_state, *fragment;
        Strings drop_ins;
        int32_t transient, affinity_from_numa, policy;
        Cpuset exec, allowed, at_startup;
} Properties;

typedef struct Property {
        const char *name, *signature;
        size_t offset;
} Property;

static const Property wanted[] = {
        { "Id", "s", offsetof(Properties, id) },
        { "Slice", "s", offsetof(Properties, slice) },
        { "LoadState", "s", offsetof(Properties, load_state) },
        { "FragmentPath", "s", offsetof(Properties, fragment) },
        { "DropInPaths", "as", offsetof(Properties, drop_ins) },
        { "Transient", "b", offsetof(Properties, transient) },
        { "CPUAffinityFromNUMA", "b", offsetof(Properties, affinity_from_numa) },
        { "NUMAPolicy", "i", offsetof(Properties, policy) },
        { "CPUAffinity", "ay", offsetof(Properties, exec.cpus) },
        { "NUMAMask", "ay", offsetof(Properties, exec.nodes) },
        { "AllowedCPUs", "ay", offsetof(Properties, allowed.cpus) },
        { "AllowedMemoryNodes", "ay", offsetof(Properties, allowed.nodes) },
        { "StartupAllowedCPUs", "ay", offsetof(Properties, at_startup.cpus) },
        { "StartupAllowedMemoryNodes", "ay", offsetof(Properties, at_startup.nodes) },
};

static void properties_done(Properties *properties) {
        strings_done(&properties->drop_ins);
        cpuset_done(&properties->exec);
        cpuset_done(&properties->allowed);
        cpuset_done(&properties->at_startup);
}

bool pid1_is_systemd(const Kernel *kernel) {
        return kernel_is_live(kernel) && kernel_exists(kernel, "run/systemd/private");
}

int pid1_connect(sd_bus **ret) {
        _cleanup_(sd_bus_unrefp) sd_bus *bus = NULL;
        int r;

        if (geteuid() != 0)
                return sd_bus_open_system(ret);
        if ((r = sd_bus_new(&bus)) < 0 || (r = sd_bus_set_address(bus, SYSTEMD_PRIVATE_ADDRESS)) < 0 ||
            (r = sd_bus_start(bus)) < 0)
                return r;
        *ret = TAKE_PTR(bus);
        return 0;
}

static int read_mask(sd_bus_message *message, PackedSet **ret) {
        const uint8_t *bytes;
        Set ids = {};
        size_t size;
        int r = sd_bus_message_read_array(message, 'y', (const void **) &bytes, &size);

        if (r < 0)
                return r;
        for (int id = 0; id < SET_SIZE && (size_t) id / 8 < size; id++)
                if (bytes[id / 8] >> (id % 8) & 1)
                        set_add(&ids, id);
        return set_empty(ids) ? 0 : packed_store(ret, ids);
}

static int read_strings(sd_bus_message *message, Strings *ret) {
        const char *text;
        int r = sd_bus_message_enter_container(message, 'a', "s");

        while (r >= 0 && (r = sd_bus_message_read(message, "s", &text)) > 0)
                r = strings_add(ret, text);
        return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_value(sd_bus_message *message, const Property *property, void *field) {
        int r = sd_bus_message_enter_container(message, 'v', property->signature);

        if (r < 0)
                return r;
        r = streq(property->signature, "ay")   ? read_mask(message, field)
            : streq(property->signature, "as") ? read_strings(message, field)
                                               : sd_bus_message_read_basic(message, property->signature[0], field);
        return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_property(sd_bus_message *message, Properties *properties) {
        const char *name;
        int r = sd_bus_message_read(message, "s", &name);

        if (r < 0)
                return r;
        FOREACH_ARRAY(property, wanted)
                if (streq(name, property->name))
                        return read_value(message, property, (char *) properties + property->offset);
        return sd_bus_message_skip(message, "v");
}

static int read_properties(sd_bus_message *message, Properties *properties) {
        int r = sd_bus_message_enter_container(message, 'a', "{sv}");

        while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
                r = read_property(message, properties);
                if (r >= 0)
                        r = sd_bus_message_exit_container(message);
        }
        return r < 0 || (properties->id && properties->load_state) ? r : -EBADMSG;
}

static int merge_files(const Kernel *kernel, const Properties *properties, UnitSettings *ret) {
        int r = isempty(properties->fragment)
                        ? 0
                        : unit_settings_merge_file(ret, kernel, properties->fragment, properties->id);

        FOREACH(path, properties->drop_ins)
                if (r >= 0)
                        r = unit_settings_merge_file(ret, kernel, *path, properties->id);
        return r;
}

/* Our drop-in hides what the unit itself says on the same keys, so then that has to come from the other files which
 * PID 1 names. Only they can tell of a file that would follow ours, too. */
static int find_own_placement(const Kernel *kernel, const Properties *properties, UnitSettings *settings) {
        _cleanup_(unit_settings_done) UnitSettings merged = {};
        bool hidden = false, followed = false;
        int r;

        FOREACH(path, properties->drop_ins) {
                hidden |= is_our_drop_in(*path);
                followed |= sorts_after_our_drop_in(*path);
        }
        r = hidden || followed ? merge_files(kernel, properties, &merged) : 0;
        if (r < 0)
                return r;

        settings->has_last_word = merged.has_last_word;
        settings->own =
                (properties->allowed.cpus ? OWN_ALLOWED_CPUS : 0) | (properties->allowed.nodes ? OWN_ALLOWED_NODES : 0);
        if (hidden)
                settings->own |= merged.own & ~OWN_CPUSET;
        else
                settings->own |= (properties->exec.cpus || properties->affinity_from_numa ? OWN_CPU_AFFINITY : 0) |
                                 (properties->policy > MPOL_DEFAULT ? OWN_NUMA_POLICY : 0) |
                                 (properties->policy == MPOL_DEFAULT ? OWN_DEFAULT_POLICY : 0) |
                                 (properties->exec.nodes ? OWN_NUMA_MASK : 0);
        return packed_copy(&settings->affinity, hidden ? merged.affinity : properties->exec.cpus);
}

int pid1_read_settings(sd_bus *bus, const Kernel *kernel, UnitSettings *settings) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        _cleanup_(properties_done) Properties properties = { .policy = -1 };
        _cleanup_free_ char *path = NULL;
        char buffer[NAME_MAX + 1];
        int r;

        r = sd_bus_path_encode(SYSTEMD_PATH "/unit", unit_settings_subject(settings, buffer), &path);
        if (r < 0)
                return r;
        /* PID 1 loads a stopped unit for each call, so one call asks for all. */
        r = sd_bus_call_method(bus, "org.freedesktop.systemd1", path, "org.freedesktop.DBus.Properties", "GetAll", NULL,
                               &reply, "s", "");
        if (r < 0)
                return r;
        r = read_properties(reply, &properties);
        if (r < 0)
                return r;
        r = find_own_placement(kernel, &properties, settings);
        if (r < 0)
                return r;

        settings->found = streq(properties.load_state, "loaded");
        settings->transient = properties.transient;
        settings->allowed = TAKE_STRUCT(properties.allowed);
        settings->at_startup = TAKE_STRUCT(properties.at_startup);
        return unit_settings_set_names(settings, properties.id, properties.slice);
}
