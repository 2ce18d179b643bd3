/* SPDX-License-Identifier: MIT */
#include "workloads/memory-usage.h"
#include "base/text.h"

static int compare_node(const void *node, const void *entry) {
        return COMPARE(*(const int *) node, ((const NodeUsage *) entry)->node);
}

static int add_bytes(MemoryUsage *usage, int node, uint64_t movable, uint64_t stuck) {
        NodeUsage *entry = vector_find(&usage->nodes, &node, compare_node);

        if (!entry)
                entry = vector_insert(&usage->nodes, vector_bound(&usage->nodes, &node, compare_node));
        if (!entry)
                return -ENOMEM;
        *entry = (NodeUsage){ node, entry->movable + movable, entry->stuck + stuck };
        return 0;
}

/* The kernel tells how much is pinned, but not where, so it is taken to be spread like the rest. */
static int read_pinned_share(const Kernel *kernel, pid_t pid, double *ret) {
        char status[4096];
        uint64_t anonymous;
        int r = kernel_read_value(kernel, status, sizeof(status), "proc/%d/status", pid);

        if (r < 0)
                return r;
        anonymous = text_value(status, "RssAnon:");
        *ret = anonymous > 0 ? MIN(1, (double) text_value(status, "VmPin:") / (double) anonymous) : 0;
        return 0;
}

static int add_mapping(MemoryUsage *usage, Mapping *mapping, double pinned_share) {
        bool shared = mapping->shared || mapping->huge, stuck = shared || mapping->policy == POLICY_BIND;
        uint64_t bytes;
        int node;

        if (!mapping->anonymous && !shared)
                return 0;
        while (mapping_next_node(mapping, &node, &bytes)) {
                uint64_t own = shared ? bytes / mapping->sharers : bytes;
                uint64_t fixed = stuck ? own : (uint64_t) ((double) own * pinned_share);
                int r = add_bytes(usage, node, own - fixed, fixed);

                if (r < 0)
                        return r;
        }
        return 0;
}

int memory_usage_add_process(MemoryUsage *usage, const Kernel *kernel, pid_t pid) {
        _cleanup_free_ char *text = NULL;
        double pinned_share = 0;
        int r;

        if (usage->first == 0)
                usage->first = pid;
        r = read_pinned_share(kernel, pid, &pinned_share);
        if (r < 0)
                return r;
        r = process_read_numa_maps(kernel, pid, &text);
        if (r != FACT_FOUND)
                return r;

        LINE_FOREACH(line, text) {
                Mapping mapping;

                if (mapping_parse(line, &mapping) < 0)
                        continue;
                /* The program's own text has no policy of its own, so it shows the process's. */
                if (line == text && usage->n_processes++ == 0) {
                        usage->policy = mapping.policy;
                        usage->policy_nodes = mapping.policy_nodes;
                }
                r = add_mapping(usage, &mapping, pinned_share);
                if (r < 0)
                        return r;
        }
        return FACT_FOUND;
}

int memory_usage_add_cgroup(MemoryUsage *usage, const Kernel *kernel, const char *cgroup) {
        _cleanup_free_ char *text = NULL;
        int r = kernel_read_text(kernel, &text, "sys/fs/cgroup%s/memory.numa_stat", cgroup);

        if (r != FACT_FOUND)
                return r;
        LINE_FOREACH(line, text) {
                if (!startswith(line, "anon ") && !startswith(line, "shmem "))
                        continue;
                /* The counts have the form of those in numa_maps, but are bytes. */
                r = add_mapping(usage, &(Mapping){ .anonymous = true, .counts = line, .page_size = 1 }, 0);
                if (r < 0)
                        return r;
        }
        return FACT_FOUND;
}

void memory_usage_done(MemoryUsage *usage) {
        vector_done(&usage->nodes);
        *usage = (MemoryUsage){};
}
