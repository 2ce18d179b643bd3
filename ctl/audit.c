/* SPDX-License-Identifier: MIT */
#include "audit.h"
#include "base/text.h"
#include "kernel/process.h"
#include "workloads/cpuset.h"

#define FOREIGN_SHARE_NOTICED 0.03
#define HUGE_PAGES_EVEN 0.9

typedef struct Auditor {
        const Kernel *kernel;
        const Status *status;
        StatusFindings *findings;
        VECTOR(const StatusIrq *) sending; /* the interrupts of queues that send, by device */
} Auditor;

#define add_warning(auditor, ...) findings_add((auditor)->findings, SEVERITY_WARNING, __VA_ARGS__)

static void auditor_done(Auditor *auditor) {
        vector_done(&auditor->sending);
}

static int compare_by_device(const void *a, const void *b) {
        return strcmp((*(const StatusIrq *const *) a)->device, (*(const StatusIrq *const *) b)->device);
}

static int list_sending_queues(Auditor *auditor) {
        FOREACH(irq, auditor->status->irqs)
                if (irq->role == IRQ_QUEUE && irq->direction != DIRECTION_RX &&
                    vector_append(&auditor->sending, irq) < 0)
                        return -ENOMEM;
        vector_sort(&auditor->sending, compare_by_device);
        return 0;
}

/* XPS disagrees if it is in use, yet a CPU that serves a queue sends on none of the queues that it serves. */
static int audit_xps(const Auditor *auditor, const StatusDevice *device, const char *link) {
        const StatusIrq *key = &(StatusIrq){ .device = device->id };
        Set serving = {}, agreeing = {}, mapped = {}, mask;

        for (size_t i = vector_bound(&auditor->sending, &key, compare_by_device);
             i < auditor->sending.n && streq(auditor->sending.items[i]->device, device->id); i++) {
                const StatusIrq *irq = auditor->sending.items[i];
                int cpu = packed_single(irq->current);
                int r = kernel_read_mask(auditor->kernel, &mask, "sys/class/net/%s/queues/tx-%d/xps_cpus", link,
                                         irq->queue);

                if (r < 0)
                        return r;
                if (r == FACT_ABSENT)
                        continue;
                mapped = set_or(mapped, mask);
                set_add(&serving, cpu);
                if (set_has(&mask, cpu))
                        set_add(&agreeing, cpu);
        }
        if (set_empty(mapped) || set_within(serving, agreeing))
                return 0;
        return add_warning(auditor, "xps-mismatch", link, "Set 'xps = yes' in a [device] rule.",
                           "%s: CPUs %.100s send on queues whose interrupts are elsewhere", link,
                           SET_LIST(set_minus(serving, agreeing)));
}

static int audit_nic(const Auditor *auditor, const StatusDevice *device) {
        char advice[256];
        int r;

        if (streq(device->code, "no-node") && auditor->status->nodes.n > 1) {
                r = add_warning(auditor, "no-node", device->name,
                                "Update the firmware, or set 'node =' in a [device] rule.",
                                "%s: firmware gives no node for it", device->name);
                if (r < 0)
                        return r;
        }
        if (device->queues > device->cores) {
                FORMAT(advice, "Consider 'ethtool -L %s combined %u'.", device->name, device->cores);
                r = add_warning(auditor, "too-many-queues", device->name, advice, "%s: %u queues share %u local core%s",
                                device->name, device->queues, device->cores, plural(device->cores));
                if (r < 0)
                        return r;
        }
        return device->interfaces.n == 1 ? audit_xps(auditor, device, device->interfaces.items[0]) : 0;
}

static int audit_nics(Auditor *auditor) {
        int r = list_sending_queues(auditor);

        if (r < 0)
                return r;
        FOREACH(device, auditor->status->devices) {
                if (device->kind != DEVICE_NETWORK || !device->choice.cpus)
                        continue;
                r = audit_nic(auditor, device);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int audit_allocations(const Auditor *auditor) {
        FOREACH(node, auditor->status->nodes) {
                char subject[32];
                int r;

                if (node->foreign_share <= FOREIGN_SHARE_NOTICED)
                        continue;
                FORMAT(subject, "node %d", node->node);
                r = add_warning(auditor, "node-full", subject,
                                "Move work to another node, or interleave its largest consumer.",
                                "%s: %.0f%% of the allocations meant for it went to other nodes", subject,
                                node->foreign_share * 100);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int audit_huge_pages(const Auditor *auditor) {
        uint64_t least = UINT64_MAX, most = 0;

        FOREACH(node, auditor->status->nodes)
                if (node->has_memory && !packed_empty(node->cpus)) {
                        least = MIN(least, node->huge_bytes);
                        most = MAX(most, node->huge_bytes);
                }
        if ((double) least >= (double) most * HUGE_PAGES_EVEN)
                return 0;
        return add_warning(auditor, "uneven-hugepages", "nodes",
                           "Even them out in /sys/devices/system/node/node*/hugepages.",
                           "nodes have between %s and %s of huge pages", FORMAT_BYTES(least), FORMAT_BYTES(most));
}

static bool is_container(const char *cgroup) {
        static const char *const marks[] = { "docker",     "kubepods",      "libpod", "crio",
                                             "containerd", "machine.slice", "lxc" };

        FOREACH_ARRAY(mark, marks)
                if (strstr(cgroup, *mark))
                        return !endswith(cgroup, ".service");
        return false;
}

static int audit_container(const Auditor *auditor, const char *cgroup) {
        Confinement confinement = {};
        int n_nodes = 0, r = confinement_refresh(&confinement, auditor->kernel, cgroup);
        Set cpus = unpack(confinement.cpuset.cpus), nodes = {};
        bool has_own_nodes = confinement.cpuset.nodes;

        cpuset_done(&confinement.cpuset);
        if (r < 0 || set_empty(cpus) || has_own_nodes)
                return MIN(r, 0);

        FOREACH(node, auditor->status->nodes) {
                n_nodes += !packed_empty(node->cpus);
                if (set_overlaps(unpack(node->cpus), cpus))
                        set_add(&nodes, node->node);
        }
        if (set_count(nodes) >= n_nodes)
                return 0;
        return add_warning(auditor, "container-memory", cgroup,
                           "Give it a matching cpuset.mems (--cpuset-mems, or the kubelet's memory manager).",
                           "%s: its CPUs are pinned to node %.60s, but its memory is not", last_component(cgroup),
                           SET_LIST(nodes));
}

/* Our own stand-in has irqbalance's name too. */
static bool is_rival(const Kernel *kernel, const ProcessStat *process) {
        if (streq(process->name, "irqbalance"))
                return !kernel_exists(kernel, "run/irqbalance/numatune-client.%d", process->id);
        return streq(process->name, "numad");
}

/* Adds the process's cgroup to `containers`, if it is one. */
static int audit_process(const Auditor *auditor, pid_t pid, Strings *containers) {
        char cgroup[PATH_MAX];
        ProcessStat process;
        int r = process_read(auditor->kernel, pid, &process);

        if (r != FACT_FOUND || process.kernel || process.zombie)
                return MIN(r, 0);
        if (is_rival(auditor->kernel, &process)) {
                r = add_warning(auditor, "rival", process.name,
                                "Disable it once numad-tune acts: the two undo each other's work.",
                                "%s is running (PID %d)", process.name, pid);
                if (r < 0)
                        return r;
        }
        r = process_read_cgroup(auditor->kernel, pid, cgroup);
        if (r != FACT_FOUND || !is_container(cgroup))
                return MIN(r, 0);
        return strings_add_unique(containers, cgroup);
}

static int audit_processes(const Auditor *auditor) {
        _cleanup_(strings_done) Strings containers = {};
        _cleanup_(pids_done) Pids pids = {};
        int r = processes_list(auditor->kernel, &pids);

        if (r < 0)
                return r;
        FOREACH(pid, pids) {
                r = audit_process(auditor, *pid, &containers);
                if (r < 0)
                        return r;
        }
        FOREACH(cgroup, containers) {
                r = audit_container(auditor, *cgroup);
                if (r < 0)
                        return r;
        }
        return 0;
}

int audit_host(const Status *status, StatusFindings *findings) {
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        _cleanup_(auditor_done) Auditor auditor = { .status = status, .findings = findings };
        int r = kernel_open(status->root, &kernel);

        if (r < 0)
                return r;
        auditor.kernel = kernel;

        r = audit_nics(&auditor);
        if (r < 0)
                return r;
        r = audit_allocations(&auditor);
        if (r < 0)
                return r;
        r = audit_huge_pages(&auditor);
        if (r < 0)
                return r;
        return audit_processes(&auditor);
}
