/* SPDX-License-Identifier: MIT */
/* The groups, and the interrupts and steering among them. */

#include "cpu-users.h"
#include "host/steering-setting.h"
#include "kernel/network.h"

void cpu_users_done(CpuUsers *users) {
        FOREACH(user, users->groups) {
                free(user->name);
                free(user->reason);
                free(user->cpus);
                vector_done(&user->ids);
        }
        vector_done(&users->groups);
}

static int compare_names(const void *a, const void *b) {
        const CpuUser *x = a, *y = b;

        return COMPARE(x->kind, y->kind) ?: strcmp(x->name, y->name) ?: strcmp(x->reason, y->reason);
}

static int compare_sizes(const void *a, const void *b) {
        const CpuUser *x = a, *y = b;
        int order = COMPARE(x->kind, y->kind) ?: COMPARE(y->n_served, x->n_served) ?: COMPARE(y->ids.n, x->ids.n);

        return order != 0 ? order : compare_names(a, b);
}

CpuUser *cpu_users_add(CpuUsers *users, const CpuUser *draft, int id, Set cpus) {
        CpuUser key = { draft->kind, ESCAPE(draft->name), .reason = ESCAPE(draft->reason) };
        CpuUser *user = vector_find(&users->groups, &key, compare_names);

        if (!user) {
                user = vector_insert(&users->groups, vector_bound(&users->groups, &key, compare_names));
                if (!user || replace_string(&user->name, key.name) < 0 || replace_string(&user->reason, key.reason) < 0)
                        return NULL;
                user->kind = draft->kind;
                user->placed_by = draft->placed_by;
        }
        if (vector_append(&user->ids, id) < 0 || packed_store(&user->cpus, set_or(unpack(user->cpus), cpus)) < 0)
                return NULL;
        return user;
}

/* Without a daemon that acts, somebody else may have made the choice that it would make. */
static void credit_numatune(const Status *status, const StatusDevice *device, Reason *why) {
        const char *rule = device ? device->choice.rule : NULL;
        bool acts = status->mode == MODE_ACTING;

        if (rule)
                reason_set(why, acts ? "rule" : "unknown", "%s the rule at %s", acts ? "placed by" : "in line with",
                           rule);
        else
                reason_set(why, acts ? "numatune" : "unknown", "%s numatune's defaults",
                           acts ? "placed by" : "in line with");
}

static void explain_irq(const Status *status, const StatusDevice *device, const StatusIrq *irq, Reason *why) {
        if (irq->state == STATE_MANAGED || streq(irq->code, "per-cpu"))
                reason_set(why, "kernel", "placed by the kernel");
        else if (irq->state == STATE_LEFT_ALONE)
                reason_set(why, "other", "left alone by numatune: %s", irq->reason);
        else if (irq->state == STATE_CONTESTED)
                reason_set(why, "other", "another program keeps undoing numatune's move");
        else if (irq->state != STATE_PLACED)
                reason_set(why, "other", "numatune would choose other CPUs");
        else if (streq(irq->code, "kept"))
                reason_set(why, "other", "placed by somebody else, which numatune accepts");
        else {
                credit_numatune(status, device, why);
                if (streq(irq->code, "spilled"))
                        APPEND(why->text, ", because the device's own node is saturated");
        }
}

/* After a move, the old CPU serves an interrupt until it next fires. */
static int find_irqs(const CpuSearch *search) {
        FOREACH(irq, search->status->irqs) {
                const StatusDevice *device = status_find_device(search->status, irq->device);
                bool served = irq->effective == search->cpu;
                CpuUser *user;
                Reason why;

                if (!served && !packed_has(irq->current, search->cpu))
                        continue;
                explain_irq(search->status, device, irq, &why);
                user = cpu_users_add(
                        search->users,
                        &(CpuUser){ USER_IRQS, (char *) (device ? device->name : irq->device), why.code, why.text },
                        (int) irq->irq, unpack(irq->current));
                if (!user)
                        return -ENOMEM;
                user->n_served += served || packed_single(irq->current) == search->cpu;
        }
        return 0;
}

static const StatusDevice *find_link_device(const Status *status, const char *link) {
        FOREACH(device, status->devices)
                FOREACH(interface, device->interfaces)
                        if (streq(*interface, link))
                                return device;
        return NULL;
}

static bool is_planned(const Status *status, const char *link, SteeringKind kind, int queue, Set cpus) {
        FOREACH(setting, status->steering)
                if (setting->queue == queue && streq_ptr(setting->interface, link) &&
                    streq(setting->setting, steering_kind_name(kind)))
                        return streq(setting->value, SET_LIST(cpus));
        return false;
}

/* `folder` is "rx-N" or "tx-N". */
static int find_queue(const CpuSearch *search, const char *link, const char *folder) {
        SteeringKind kind = startswith(folder, "rx-") ? STEERING_RPS : STEERING_XPS;
        char attribute[NAME_MAX + 32], mask[SET_TEXT_MAX], name[NAME_MAX + 32];
        Reason why = { "other", "set by its driver or by somebody else" };
        uint64_t queue;
        Set cpus;
        int r;

        if (parse_unsigned(startswith(folder, "rx-") ?: startswith(folder, "tx-") ?: "", INT_MAX, &queue) < 0)
                return 0;
        r = netdev_read_attribute(search->kernel, link,
                                  FORMAT(attribute, "queues/%s/%s", folder, steering_kind_name(kind)), mask,
                                  sizeof(mask));
        if (r != FACT_FOUND || set_parse_mask(mask, &cpus) < 0 || !set_has(&cpus, search->cpu))
                return MIN(r, 0);

        if (is_planned(search->status, ESCAPE(link), kind, (int) queue, cpus))
                credit_numatune(search->status, find_link_device(search->status, ESCAPE(link)), &why);
        FORMAT(name, "%s %s", link, kind == STEERING_RPS ? "RPS" : "XPS");
        return cpu_users_add(search->users, &(CpuUser){ USER_STEERING, name, why.code, why.text }, (int) queue, cpus)
                       ? 0
                       : -ENOMEM;
}

static int find_queues(const CpuSearch *search, const char *link) {
        _cleanup_(strings_done) Strings folders = {};
        int r = kernel_list(search->kernel, &folders, "sys/class/net/%s/queues", link);

        if (r < 0)
                return r;
        FOREACH(folder, folders) {
                r = find_queue(search, link, *folder);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* A virtual interface can have RPS too, and container runtimes set it. */
static int find_steering(const CpuSearch *search) {
        _cleanup_(strings_done) Strings links = {};
        int r = kernel_list(search->kernel, &links, "sys/class/net");

        if (r < 0)
                return r;
        FOREACH(link, links) {
                r = find_queues(search, *link);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int compare_ids(const void *a, const void *b) {
        return COMPARE(*(const int *) a, *(const int *) b);
}

int cpu_users_find(const Status *status, int cpu, CpuUsers *users) {
        static int (*const steps[])(const CpuSearch *) = { find_irqs, find_steering, cpu_users_find_threads };
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        int r = kernel_open(status->root, &kernel);

        if (r < 0)
                return r;
        FOREACH_ARRAY(step, steps) {
                r = (*step)(&(CpuSearch){ status, kernel, cpu, users });
                if (r < 0)
                        return r;
        }
        FOREACH(user, users->groups)
                vector_sort(&user->ids, compare_ids);
        vector_sort(&users->groups, compare_sizes);
        return 0;
}
