/* SPDX-License-Identifier: MIT */
#include "host/steering-setting.h"
#include "base/text.h"
#include "kernel/network.h"
#include "kernel/process.h"

#define SOCKET_FLOWS_PATH "proc/sys/net/core/rps_sock_flow_entries"
#define ATTRIBUTE_SIZE 64

const char *steering_kind_name(SteeringKind kind) {
        static const char *const names[N_STEERING_KINDS] = {
                [STEERING_XPS] = "xps_cpus",
                [STEERING_RPS] = "rps_cpus",
                [STEERING_QUEUE_FLOWS] = "rps_flow_cnt",
                [STEERING_SOCKET_FLOWS] = "rps_sock_flow_entries",
                [STEERING_NAPI_THREAD] = "napi_thread",
        };

        assert(kind < N_STEERING_KINDS);
        return names[kind];
}

int steering_setting_compare(const void *a, const void *b) {
        const SteeringSetting *x = a, *y = b;

        if (x->ifindex != y->ifindex)
                return COMPARE(x->ifindex, y->ifindex);
        if (x->kind != y->kind)
                return COMPARE(x->kind, y->kind);
        if (x->number != y->number)
                return COMPARE(x->number, y->number);
        return COMPARE(x->start, y->start);
}

int steering_settings_add(SteeringSettings *settings, SteeringSetting setting, const char *value) {
        _cleanup_free_ char *copy = strdup(value);
        SteeringSetting *slot = copy ? vector_push(settings) : NULL;

        if (!slot)
                return -ENOMEM;
        *slot = setting;
        slot->value = TAKE_PTR(copy);
        return 0;
}

void steering_settings_done(SteeringSettings *settings) {
        FOREACH(setting, *settings)
                free(setting->value);
        vector_done(settings);
}

/* Returns FACT_FOUND if the thread or the interface is still the one that the setting means. */
static int find_owner(const Kernel *kernel, const char *link_name, const SteeringSetting *setting) {
        long ifindex = setting->ifindex;
        ProcessStat stat;
        int r;

        if (setting->kind == STEERING_SOCKET_FLOWS)
                return FACT_FOUND;
        if (setting->kind == STEERING_NAPI_THREAD) {
                r = process_read(kernel, setting->number, &stat);
                return r == FACT_FOUND && stat.start != setting->start ? FACT_ABSENT : r;
        }

        if (!link_name)
                return FACT_ABSENT;
        r = kernel_read_number(kernel, &ifindex, "sys/class/net/%s/ifindex", link_name);
        if (r < 0)
                return r;
        return ifindex == setting->ifindex ? FACT_FOUND : FACT_ABSENT;
}

static const char *queue_attribute(const SteeringSetting *setting, char buffer[static ATTRIBUTE_SIZE]) {
        return text_format(buffer, ATTRIBUTE_SIZE, "queues/%s-%d/%s", setting->kind == STEERING_XPS ? "tx" : "rx",
                           setting->number, steering_kind_name(setting->kind));
}

static int read_queue(const Kernel *kernel, const char *link_name, const SteeringSetting *setting,
                      char value[static SET_TEXT_MAX]) {
        char attribute[ATTRIBUTE_SIZE];
        Set cpus = {};
        int r = netdev_read_attribute(kernel, link_name, queue_attribute(setting, attribute), value, SET_TEXT_MAX);

        if (r != FACT_FOUND || setting->kind == STEERING_QUEUE_FLOWS)
                return r;
        r = set_parse_mask(value, &cpus);
        set_format_list(cpus, value);
        return r < 0 ? FACT_ABSENT : FACT_FOUND;
}

int steering_setting_read(const Kernel *kernel, const char *link_name, const SteeringSetting *setting,
                          char value[static SET_TEXT_MAX]) {
        Set cpus;
        int r = find_owner(kernel, link_name, setting);

        value[0] = '\0';
        if (r != FACT_FOUND)
                return r;
        if (setting->kind == STEERING_SOCKET_FLOWS)
                return kernel_read_value(kernel, value, SET_TEXT_MAX, SOCKET_FLOWS_PATH);
        if (setting->kind != STEERING_NAPI_THREAD)
                return read_queue(kernel, link_name, setting, value);

        r = thread_get_affinity(kernel, setting->number, setting->number, &cpus);
        if (r == FACT_FOUND)
                set_format_list(cpus, value);
        return r;
}

static int write_setting(const Kernel *kernel, const char *link_name, const SteeringSetting *setting) {
        char attribute[ATTRIBUTE_SIZE];
        Set cpus;
        int r;

        if (setting->kind == STEERING_SOCKET_FLOWS)
                return kernel_write_value(kernel, setting->value, SOCKET_FLOWS_PATH);
        if (setting->kind == STEERING_QUEUE_FLOWS)
                return netdev_write_attribute(kernel, link_name, queue_attribute(setting, attribute), setting->value);

        r = set_parse_list(setting->value, &cpus);
        if (r < 0)
                return r;
        if (setting->kind == STEERING_NAPI_THREAD)
                return thread_set_affinity(kernel, setting->number, setting->number, &cpus);
        return netdev_write_attribute(kernel, link_name, queue_attribute(setting, attribute), SET_MASK(cpus));
}

int steering_setting_write(const Kernel *kernel, const char *link_name, const SteeringSetting *setting) {
        int r = find_owner(kernel, link_name, setting);

        if (r != FACT_FOUND)
                return r < 0 ? r : -ENOENT;
        r = write_setting(kernel, link_name, setting);
        return r == -ENODEV || r == -ESRCH ? -ENOENT : r;
}
