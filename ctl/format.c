/* SPDX-License-Identifier: MIT */
#include "format.h"
#include "base/text.h"

#define CPUS_WIDTH 14

/* Many servers number their CPUs across the nodes in turn. */
static bool is_evenly_spaced(const Set *cpus) {
        int expected = set_next(cpus, -1), step = set_next(cpus, expected) - expected;

        SET_FOREACH(cpu, cpus) {
                if (cpu != expected)
                        return false;
                expected += step;
        }
        return true;
}

char *format_set(Set cpus, char buffer[static FORMAT_SIZE]) {
        int first = set_first(cpus);
        char list[SET_TEXT_MAX];

        if (strlen(set_format_list(cpus, list)) <= CPUS_WIDTH)
                return text_format(buffer, FORMAT_SIZE, "%s", list[0] ? list : "-");
        if (is_evenly_spaced(&cpus))
                return text_format(buffer, FORMAT_SIZE, "%d,%d..%d", first, set_next(&cpus, first), set_last(cpus));
        return text_format(buffer, FORMAT_SIZE, "%.*s,.. (%d)", (int) strcspn(list, ","), list, set_count(cpus));
}

char *format_cpus(const PackedSet *set, char buffer[static FORMAT_SIZE]) {
        return format_set(unpack(set), buffer);
}

char *format_node(int node, char buffer[static FORMAT_SIZE]) {
        return node < 0 ? text_format(buffer, FORMAT_SIZE, "-") : text_format(buffer, FORMAT_SIZE, "%d", node);
}

char *format_rate(double rate, char buffer[static FORMAT_SIZE]) {
        if (rate < 0)
                return text_format(buffer, FORMAT_SIZE, "-");
        if (rate >= 1e6)
                return text_format(buffer, FORMAT_SIZE, "%.1fM/s", rate / 1e6);
        if (rate >= 1e3)
                return text_format(buffer, FORMAT_SIZE, "%.*fk/s", rate < 1e5, rate / 1e3);
        return text_format(buffer, FORMAT_SIZE, "%.0f/s", rate);
}

char *format_share(double share, char buffer[static FORMAT_SIZE]) {
        return share < 0 ? text_format(buffer, FORMAT_SIZE, "-")
                         : text_format(buffer, FORMAT_SIZE, "%.0f%%", share * 100);
}

char *format_time(usec_t time, char buffer[static FORMAT_SIZE]) {
        time_t seconds = (time_t) (time / USEC_PER_SEC);
        struct tm local;

        if (!localtime_r(&seconds, &local) || strftime(buffer, FORMAT_SIZE, "%b %d %H:%M:%S", &local) == 0)
                buffer[0] = '\0';
        return buffer;
}

static char *format_policy_on(const char *policy, const PackedSet *nodes, char buffer[static FORMAT_SIZE]) {
        return text_format(buffer, FORMAT_SIZE, "%s%s%s", policy, packed_empty(nodes) ? "" : ":",
                           packed_empty(nodes) ? "" : format_cpus(nodes, SCRATCH));
}

char *format_wanted_policy(const StatusService *service, char buffer[static FORMAT_SIZE]) {
        return format_policy_on(service->memory.policy, service->memory.nodes, buffer);
}

char *format_policy(const StatusService *service, char buffer[static FORMAT_SIZE]) {
        const StatusMemory *memory = &service->memory;

        if (memory->current_policy)
                return format_policy_on(memory->current_policy, memory->current_nodes, buffer);
        if (service->threads > 0 && !streq(memory->policy, "default"))
                return text_format(buffer, FORMAT_SIZE, "-");
        return format_wanted_policy(service, buffer);
}

char *format_service_state(const StatusService *service, char buffer[static FORMAT_SIZE]) {
        return text_format(buffer, FORMAT_SIZE, "%s%s", placement_state_name(service->state),
                           service->state != STATE_STARVING && status_service_is_starving(service) ? ", starving" : "");
}

char *format_cpu_times(const StatusService *service, char *buffer, size_t size) {
        buffer[0] = '\0';
        if (service->cpu_usec < 0 || (service->cpu_usec == 0 && service->threads == 0))
                return buffer;
        text_format(buffer, size, "ran for %.1f s", (double) service->cpu_usec / USEC_PER_SEC);
        if (service->cpu_wait_usec >= 0)
                text_append(buffer, size, " and waited for %.1f s", (double) service->cpu_wait_usec / USEC_PER_SEC);
        text_append(buffer, size, " since numad-tune found it");
        return buffer;
}

char *format_disks(const StatusDevice *device, char *buffer, size_t size) {
        buffer[0] = '\0';
        FOREACH(disk, device->disks)
                text_append(buffer, size, "%s%s", buffer[0] ? ", " : "", *disk);
        return buffer;
}

char *format_memory_by_node(const StatusMemory *memory, char *buffer, size_t size) {
        buffer[0] = '\0';
        FOREACH(usage, memory->by_node)
                text_append(buffer, size, "%s%s on node %d", buffer[0] ? ", " : "", FORMAT_BYTES(usage->bytes),
                            usage->node);
        return buffer;
}
