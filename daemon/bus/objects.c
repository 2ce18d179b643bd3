/* SPDX-License-Identifier: MIT */
/* Properties. Each is a field of the report, so the two cannot disagree. */

#include <math.h>

#include "base/text.h"
#include "bus/parts.h"

#define DEVICE_PREFIX BUS_PATH "/device"
#define SERVICE_PREFIX BUS_PATH "/service"

/* Name, signature, and the way to the field. For an array of structures, the fields of each item follow. */
/* clang-format off */
#define MANAGER_PROPERTIES(X)                                                                    \
        X("Version", "s", "version")                                                             \
        X("Mode", "s", "mode")                                                                   \
        X("Verdict", "s", "verdict")                                                             \
        X("IntervalUSec", "t", "interval_usec")                                                  \
        X("Faults", "u", "summary.faults")                                                       \
        X("Warnings", "u", "summary.warnings")                                                   \
        X("Interrupts", "u", "summary.irqs")                                                     \
        X("RemoteInterrupts", "u", "summary.remote")                                             \
        X("ContestedInterrupts", "u", "summary.contested")                                       \
        X("InterruptRate", "d", "summary.rate")                                                  \
        X("MovesByCause", "a{st}", "counters.irq_moves")                                         \
        X("ThreadMoves", "t", "counters.thread_moves")                                           \
        X("RefusedWrites", "t", "counters.refused_writes")                                       \
        X("PagesMoved", "t", "counters.pages_moved")                                             \
        X("Repairs", "t", "counters.repairs")                                                    \
        X("LastRepairUSec", "t", "counters.repair_last_usec")                                    \
        X("TotalRepairUSec", "t", "counters.repair_total_usec")                                  \
        X("Nodes", "a(isttttd)", "nodes node cpus memory_bytes free_bytes huge_bytes huge_free_bytes numa_miss_rate")

#define DEVICE_PROPERTIES(X)                                                                     \
        X("Id", "s", "id")                                                                       \
        X("Name", "s", "name")                                                                   \
        X("Driver", "s", "driver")                                                               \
        X("Node", "i", "node")                                                                   \
        X("CPUs", "s", "cpus")                                                                   \
        X("State", "s", "state")                                                                 \
        X("ReasonCode", "s", "code")                                                             \
        X("Reason", "s", "reason")                                                               \
        X("Rule", "s", "rule")                                                                   \
        X("Interrupts", "u", "irqs")                                                             \
        X("Queues", "u", "queues")                                                               \
        X("RemoteInterrupts", "u", "remote")                                                     \
        X("ContestedInterrupts", "u", "contested")                                               \
        X("InterruptRate", "d", "rate")                                                          \
        X("LocalShare", "d", "local_share")                                                      \
        X("Moves", "t", "moves")

#define SERVICE_PROPERTIES(X)                                                                    \
        X("Name", "s", "name")                                                                   \
        X("Instance", "s", "instance")                                                           \
        X("CPUs", "s", "cpus")                                                                   \
        X("State", "s", "state")                                                                 \
        X("ReasonCode", "s", "code")                                                             \
        X("Reason", "s", "reason")                                                               \
        X("Rule", "s", "rule")                                                                   \
        X("Processes", "u", "processes")                                                         \
        X("Threads", "u", "threads")                                                             \
        X("ThreadsOffNode", "u", "threads_off_node")                                             \
        X("MemoryPolicy", "s", "memory.policy")                                                  \
        X("MemoryPolicyNodes", "s", "memory.nodes")                                              \
        X("MemoryByNode", "a(it)", "memory.by_node node bytes")                                  \
        X("MovedBytes", "t", "memory.moved_bytes")
/* clang-format on */

typedef struct Property {
        const char *name, *signature, *fields;
} Property;

#define AS_PROPERTY(name, signature, fields) { name, signature, fields },
#define AS_VTABLE_ENTRY(name, signature, fields) SD_BUS_PROPERTY(name, signature, get_property, 0, 0),

static const Property manager_properties[] = { MANAGER_PROPERTIES(AS_PROPERTY){} };
static const Property device_properties[] = { DEVICE_PROPERTIES(AS_PROPERTY){} };
static const Property service_properties[] = { SERVICE_PROPERTIES(AS_PROPERTY){} };

static int append_basic(sd_bus_message *reply, char type, json_object *value) {
        switch (type) {
        case 's':
                return sd_bus_message_append(reply, "s", json_object_get_string(value) ?: "");
        case 'i':
                return sd_bus_message_append(reply, "i", value ? json_object_get_int(value) : -1);
        case 'u':
                return sd_bus_message_append(reply, "u", (uint32_t) json_object_get_int64(value));
        case 't':
                return sd_bus_message_append(reply, "t", (uint64_t) json_object_get_int64(value));
        default:
                return sd_bus_message_append(reply, "d", value ? json_object_get_double(value) : NAN);
        }
}

static int append_counters(sd_bus_message *reply, json_object *counters) {
        int r = sd_bus_message_open_container(reply, 'a', "{st}");

        json_object_object_foreach(counters, name, value) if (r >= 0) r =
                sd_bus_message_append(reply, "{st}", name, (uint64_t) json_object_get_int64(value));
        return r < 0 ? r : sd_bus_message_close_container(reply);
}

static int append_structures(sd_bus_message *reply, const char *signature, json_object *array, const char *fields) {
        int r = sd_bus_message_open_container(reply, 'a', signature + 1);
        char types[16], names[256];

        FORMAT(types, "%.*s", (int) strlen(signature) - 3, signature + 2);
        for (size_t i = 0; r >= 0 && i < json_object_array_length(array); i++) {
                const char *type = types;

                r = sd_bus_message_open_container(reply, 'r', types);
                WORD_FOREACH(name, FORMAT(names, "%s", fields), " ")
                        if (r >= 0)
                                r = append_basic(reply, *type++, field(json_object_array_get_idx(array, i), name));
                if (r >= 0)
                        r = sd_bus_message_close_container(reply);
        }
        return r < 0 ? r : sd_bus_message_close_container(reply);
}

/* `userdata` is the object's part of the report. */
static int get_property(sd_bus *connection, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *userdata, sd_bus_error *error) {
        const Property *property = streq(interface, BUS_DEVICE_INTERFACE)    ? device_properties
                                   : streq(interface, BUS_SERVICE_INTERFACE) ? service_properties
                                                                             : manager_properties;
        json_object *value = userdata;
        char way[64];

        while (!streq(property->name, name))
                property++;
        WORD_FOREACH(key, FORMAT(way, "%.*s", (int) strcspn(property->fields, " "), property->fields), ".")
                value = field(value, key);

        if (property->signature[0] != 'a')
                return append_basic(reply, property->signature[0], value);
        return property->signature[1] == '{'
                       ? append_counters(reply, value)
                       : append_structures(reply, property->signature, value, strchr(property->fields, ' '));
}

static int get_manager_property(sd_bus *connection, const char *path, const char *interface, const char *name,
                                sd_bus_message *reply, void *userdata, sd_bus_error *error) {
        json_object *report;

        return bus_report(userdata, &report) ?: get_property(connection, path, interface, name, reply, report, error);
}

#define AS_MANAGER_ENTRY(name, signature, fields) SD_BUS_PROPERTY(name, signature, get_manager_property, 0, 0),

static const sd_bus_vtable manager_vtable[] = { SD_BUS_VTABLE_START(0),
                                                MANAGER_PROPERTIES(AS_MANAGER_ENTRY) SD_BUS_VTABLE_END };
static const sd_bus_vtable device_vtable[] = { SD_BUS_VTABLE_START(0),
                                               DEVICE_PROPERTIES(AS_VTABLE_ENTRY) SD_BUS_VTABLE_END };
static const sd_bus_vtable service_vtable[] = { SD_BUS_VTABLE_START(0),
                                                SERVICE_PROPERTIES(AS_VTABLE_ENTRY) SD_BUS_VTABLE_END };

static const struct {
        const char *prefix, *list;
} families[] = {
        { DEVICE_PREFIX, "devices" },
        { SERVICE_PREFIX, "services" },
};

static int find_object(sd_bus *connection, const char *path, const char *interface, void *userdata, void **ret,
                       sd_bus_error *error) {
        FOREACH_ARRAY(family, families) {
                _cleanup_free_ char *id = NULL;
                json_object *report;
                int r = sd_bus_path_decode(path, family->prefix, &id);

                if (r > 0)
                        r = bus_report(userdata, &report) ?: 1;
                if (r < 0)
                        return r;
                if (r > 0)
                        FIELD_FOREACH(item, report, family->list)
                                if (field_is(item, "id", id)) {
                                        *ret = item;
                                        return 1;
                                }
        }
        return 0;
}

static int list_objects(json_object *report, Strings *paths) {
        FOREACH_ARRAY(family, families)
                FIELD_FOREACH(item, report, family->list) {
                        _cleanup_free_ char *path = NULL;

                        if (sd_bus_path_encode(family->prefix, field_text(item, "id"), &path) < 0 ||
                            strings_add(paths, path) < 0)
                                return -ENOMEM;
                }
        strings_sort(paths);
        return 0;
}

static int enumerate(sd_bus *connection, const char *prefix, void *userdata, char ***ret, sd_bus_error *error) {
        _cleanup_(strings_done) Strings paths = {};
        json_object *report;
        int r = bus_report(userdata, &report) ?: list_objects(report, &paths) ?: vector_append(&paths, NULL);

        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(paths).items;
        return 1;
}

int bus_add_objects(Bus *bus) {
        sd_bus *connection = bus->connection;
        int r;

        if ((r = sd_bus_add_object_vtable(connection, NULL, BUS_PATH, BUS_MANAGER_INTERFACE, manager_vtable, bus)) <
                    0 ||
            (r = sd_bus_add_fallback_vtable(connection, NULL, DEVICE_PREFIX, BUS_DEVICE_INTERFACE, device_vtable,
                                            find_object, bus)) < 0 ||
            (r = sd_bus_add_fallback_vtable(connection, NULL, SERVICE_PREFIX, BUS_SERVICE_INTERFACE, service_vtable,
                                            find_object, bus)) < 0 ||
            (r = sd_bus_add_node_enumerator(connection, NULL, BUS_PATH, enumerate, bus)) < 0)
                return r;
        return sd_bus_add_object_manager(connection, NULL, BUS_PATH);
}

int bus_announce_objects(Bus *bus, json_object *report) {
        _cleanup_(strings_done) Strings paths = {};
        int r = list_objects(report, &paths);

        if (r < 0)
                return r;
        json_object_put(bus->report);
        bus->report = json_object_get(report);
        if (bus->named) {
                FOREACH(path, bus->objects)
                        if (!strings_search(&paths, *path))
                                (void) sd_bus_emit_interfaces_removed(
                                        bus->connection, *path,
                                        startswith(*path, DEVICE_PREFIX) ? BUS_DEVICE_INTERFACE : BUS_SERVICE_INTERFACE,
                                        NULL);
                FOREACH(path, paths)
                        if (!strings_search(&bus->objects, *path))
                                (void) sd_bus_emit_object_added(bus->connection, *path);
        }
        json_object_put(TAKE_PTR(bus->report));
        strings_done(&bus->objects);
        bus->objects = TAKE_STRUCT(paths);
        return 0;
}
