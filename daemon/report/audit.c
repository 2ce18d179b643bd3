/* SPDX-License-Identifier: MIT */
#include "report/audit.h"
#include "report/parts.h"

#define FOREIGN_SHARE_NOTICED 0.03
#define HUGE_PAGES_EVEN 0.9

typedef struct Auditor {
        const Kernel *kernel;
        json_object *report;
        Doc findings;
} Auditor;

/* XPS disagrees if it is in use, yet a CPU that serves a queue sends on none of the queues that it serves. */
static void audit_xps(const Auditor *auditor, json_object *device) {
        const char *link = json_object_get_string(field_item(device, "interfaces", 0));
        Set serving = {}, agreeing = {}, mapped = {}, mask;

        if (field_length(device, "interfaces") != 1)
                return;
        FIELD_FOREACH(irq, auditor->report, "irqs") {
                Set cpus;

                if (!field_is(irq, "device", field_text(device, "id")) || !field_is(irq, "role", "queue") ||
                    field_is(irq, "direction", "rx") ||
                    kernel_read_mask(auditor->kernel, &mask, "sys/class/net/%s/queues/tx-%jd/xps_cpus", link,
                                     (intmax_t) field_int(irq, "queue")) != FACT_FOUND)
                        continue;
                mapped = set_or(mapped, mask);
                cpus = field_set(irq, "current");
                if (set_count(cpus) == 1) {
                        serving = set_or(serving, cpus);
                        agreeing = set_or(agreeing, set_and(cpus, mask));
                }
        }
        if (!set_empty(mapped) && !set_within(serving, agreeing))
                add_finding(auditor->findings, SEVERITY_WARNING, "xps-mismatch", link,
                            "Set 'xps = yes' in a [device] rule.",
                            "%s: CPUs %.100s send on queues whose interrupts are elsewhere", link,
                            SET_LIST(set_minus(serving, agreeing)));
}

static void audit_nics(const Auditor *auditor) {
        FIELD_FOREACH(device, auditor->report, "devices") {
                const char *name = field_text(device, "name");
                intmax_t queues = field_int(device, "queues"), cores = field_int(device, "cores");
                char advice[256];

                if (!field_is(device, "kind", "network") || !field(device, "cpus"))
                        continue;
                if (field_is(device, "code", "no-node") && field_length(auditor->report, "nodes") > 1)
                        add_finding(auditor->findings, SEVERITY_WARNING, "no-node", name,
                                    "Update the firmware, or set 'node =' in a [device] rule.",
                                    "%s: firmware gives no node for it", name);
                if (queues > cores)
                        add_finding(auditor->findings, SEVERITY_WARNING, "too-many-queues", name,
                                    FORMAT(advice, "Consider 'ethtool -L %s combined %jd'.", name, cores),
                                    "%s: %jd queues share %jd local core%s", name, queues, cores, plural(cores));
                audit_xps(auditor, device);
        }
}

static void audit_nodes(const Auditor *auditor) {
        int64_t least = INT64_MAX, most = 0;
        char subject[32];

        FIELD_FOREACH(node, auditor->report, "nodes") {
                FORMAT(subject, "node %jd", (intmax_t) field_int(node, "node"));
                if (field_bool(node, "has_memory") && field_text(node, "cpus")[0]) {
                        least = MIN(least, field_int(node, "huge_bytes"));
                        most = MAX(most, field_int(node, "huge_bytes"));
                }
                if (field_real(node, "foreign_share") > FOREIGN_SHARE_NOTICED)
                        add_finding(auditor->findings, SEVERITY_WARNING, "node-full", subject,
                                    "Move work to another node, or interleave its largest consumer.",
                                    "%s: %.0f%% of the allocations meant for it went to other nodes", subject,
                                    field_real(node, "foreign_share") * 100);
        }
        if ((double) least < (double) most * HUGE_PAGES_EVEN)
                add_finding(auditor->findings, SEVERITY_WARNING, "uneven-hugepages", "nodes",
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

static void audit_container(const Auditor *auditor, const char *cgroup) {
        Set cpus, mems, nodes = {};
        size_t n_nodes = 0;

        if (cgroup_read_cpuset(auditor->kernel, cgroup, "cpus", &cpus) != FACT_FOUND ||
            cgroup_read_cpuset(auditor->kernel, cgroup, "mems", &mems) != FACT_ABSENT)
                return;
        FIELD_FOREACH(node, auditor->report, "nodes") {
                n_nodes += !!field_text(node, "cpus")[0];
                if (set_overlaps(field_set(node, "cpus"), cpus))
                        set_add(&nodes, (int) field_int(node, "node"));
        }
        if ((size_t) set_count(nodes) < n_nodes)
                add_finding(auditor->findings, SEVERITY_WARNING, "container-memory", cgroup,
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

static int audit_processes(const Auditor *auditor) {
        _cleanup_(strings_done) Strings containers = {};
        _cleanup_(pids_done) Pids pids = {};
        int r = processes_list(auditor->kernel, &pids);

        r = MIN(r, 0);

        FOREACH(pid, pids) {
                char cgroup[PATH_MAX];
                ProcessStat process;

                if (process_read(auditor->kernel, *pid, &process) != FACT_FOUND || process.kernel || process.zombie)
                        continue;
                if (is_rival(auditor->kernel, &process))
                        add_finding(auditor->findings, SEVERITY_WARNING, "rival", process.name,
                                    "Disable it once numad-tune acts: the two undo each other's work.",
                                    "%s is running (PID %d)", process.name, *pid);
                if (process_read_cgroup(auditor->kernel, *pid, cgroup) == FACT_FOUND && is_container(cgroup))
                        r = r ?: strings_add_unique(&containers, cgroup);
        }
        FOREACH(cgroup, containers)
                audit_container(auditor, *cgroup);
        return r;
}

int report_audit(const Kernel *kernel, json_object *report) {
        bool failed = false;
        Auditor auditor = { kernel, report, { field(report, "findings"), &failed } };
        int r;

        if (!json_object_is_type(auditor.findings.node, json_type_array))
                return -EBADMSG;
        audit_nics(&auditor);
        audit_nodes(&auditor);
        r = audit_processes(&auditor);
        return failed ? -ENOMEM : r;
}
