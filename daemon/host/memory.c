/* SPDX-License-Identifier: MIT */
#include "host/memory.h"
#include "base/text.h"

#define KIB UINT64_C(1024)

int node_memory_read(const Root *root, int node, NodeMemory *ret) {
        _cleanup_(strings_done) Strings sizes = {};
        NodeMemory memory = { .node = node, .miss_rate = -1 };
        char text[4096], folder[64];

        FORMAT(folder, "sys/devices/system/node/node%d", node);
        if (root_read_value(root, text, sizeof(text), "%s/meminfo", folder) < 0 && !root_exists(root, "%s", folder))
                (void) root_read_value(root, text, sizeof(text), "proc/meminfo");
        memory.total = text_value(text, "MemTotal:") * KIB;
        memory.free = text_value(text, "MemFree:") * KIB;
        memory.available = memory.free + text_value(text, "Inactive(file):") * KIB;

        (void) root_read_value(root, text, sizeof(text), "%s/numastat", folder);
        memory.hits = text_value(text, "numa_hit ");
        memory.misses = text_value(text, "numa_miss ");
        memory.foreign = text_value(text, "numa_foreign ");
        if (memory.foreign > 0)
                memory.foreign_share = (double) memory.foreign / ((double) memory.hits + (double) memory.foreign);

        if (root_list(root, &sizes, "%s/hugepages", folder) < 0)
                return -ENOMEM;
        FOREACH(size, sizes) {
                uint64_t bytes = text_value(*size, "hugepages-") * KIB;

                memory.huge_total += bytes * root_read_number(root, 0, "%s/hugepages/%s/nr_hugepages", folder, *size);
                memory.huge_free += bytes * root_read_number(root, 0, "%s/hugepages/%s/free_hugepages", folder, *size);
        }
        *ret = memory;
        return 0;
}

static void parse_policy(const char *text, Mapping *mapping) {
        static const struct {
                const char *word;
                MemoryPolicy policy;
        } words[] = {
                { "local", POLICY_LOCAL },
                { "bind", POLICY_BIND },
                { "prefer (many)", POLICY_PREFERRED_MANY },
                { "prefer", POLICY_PREFERRED },
                { "interleave", POLICY_INTERLEAVE },
                { "weighted interleave", POLICY_WEIGHTED_INTERLEAVE },
        };

        FOREACH_ARRAY(word, words) {
                const char *rest = startswith(text, word->word);
                char nodes[128];

                if (!rest)
                        continue;
                mapping->policy = word->policy;
                rest += strcspn(rest, ": "); /* past flags such as "=static" */
                if (*rest == ':')
                        (void) set_parse_list(FORMAT(nodes, "%.*s", (int) strcspn(rest + 1, " \n"), rest + 1),
                                              &mapping->policy_nodes);
                return;
        }
}

int mapping_parse(const char *line, Mapping *ret) {
        static const char *const shared_files[] = { "/SYSV", "/dev/zero", "/dev/shm/", "/memfd:" };
        Mapping mapping = {};
        const char *file;
        char *rest;

        mapping.start = (uintptr_t) strtoull(line, &rest, 16);
        if (rest == line || *rest++ != ' ')
                return -EBADMSG;
        parse_policy(rest, &mapping);

        /* The kernel escapes blanks and equals signs in the file's name. */
        file = strstr(rest, " file=");
        FOREACH_ARRAY(prefix, shared_files)
                mapping.shared |= file && startswith(file + strlen(" file="), *prefix);
        mapping.anonymous = text_value(rest, "anon=") > 0;
        mapping.huge = strstr(rest, " huge ");
        mapping.sharers = MAX(text_value(rest, "mapmax="), 1U);
        mapping.page_size = (text_value(rest, "kernelpagesize_kB=") ?: 4) * KIB;
        mapping.counts = rest;
        *ret = mapping;
        return 0;
}

bool mapping_next_node(Mapping *mapping, int *ret_node, uint64_t *ret_bytes) {
        while ((mapping->counts = strstr(mapping->counts, " N"))) {
                char *end;
                long node = strtol(mapping->counts + 2, &end, 10);

                mapping->counts = end;
                if (*end == '=' && node >= 0 && node < NODES_MAX) {
                        *ret_node = (int) node;
                        *ret_bytes = strtoull(end + 1, NULL, 10) * mapping->page_size;
                        return true;
                }
        }
        mapping->counts = "";
        return false;
}

static int compare_usage(const void *node, const void *usage) {
        return COMPARE(*(const int *) node, ((const NodeUsage *) usage)->node);
}

static int add_usage(Survey *survey, int node, uint64_t movable, uint64_t stuck) {
        NodeUsage *usage = vector_find(&survey->nodes, &node, compare_usage);

        if (!usage)
                usage = vector_insert(&survey->nodes, vector_bound(&survey->nodes, &node, compare_usage));
        if (!usage)
                return -ENOMEM;
        *usage = (NodeUsage){ node, usage->movable + movable, usage->stuck + stuck };
        return 0;
}

/* The kernel tells how much is pinned, but not where: take it to be spread like the rest. */
static double pinned_share(const Root *root, pid_t pid) {
        char status[4096];
        uint64_t anonymous;

        (void) root_read_value(root, status, sizeof(status), "proc/%d/status", pid);
        anonymous = text_value(status, "RssAnon:");
        return anonymous > 0 ? MIN(1, (double) text_value(status, "VmPin:") / (double) anonymous) : 0;
}

int survey_add_process(Survey *survey, const Root *root, pid_t pid) {
        _cleanup_free_ char *text = NULL;
        double pinned = pinned_share(root, pid);
        int r = root_read_text(root, &text, "proc/%d/numa_maps", pid);

        survey->first = survey->first ?: pid;
        if (r < 0)
                return r;
        LINE_FOREACH(line, text) {
                Mapping mapping;
                uint64_t bytes;
                int node;

                if (mapping_parse(line, &mapping) < 0)
                        continue;
                /* The program's own text has no policy of its own, so it shows the process's. */
                if (line == text && survey->n_processes++ == 0) {
                        survey->policy = mapping.policy;
                        survey->policy_nodes = mapping.policy_nodes;
                }
                if (!mapping.anonymous && !mapping.shared && !mapping.huge)
                        continue;

                bool stuck = mapping.shared || mapping.huge || mapping.policy == POLICY_BIND;
                while (mapping_next_node(&mapping, &node, &bytes)) {
                        uint64_t own = mapping.shared || mapping.huge ? bytes / mapping.sharers : bytes;
                        uint64_t fixed = stuck ? own : (uint64_t) ((double) own * pinned);

                        if (add_usage(survey, node, own - fixed, fixed) < 0)
                                return -ENOMEM;
                }
        }
        return 0;
}

int survey_add_cgroup(Survey *survey, const Root *root, const char *cgroup) {
        _cleanup_free_ char *text = NULL;
        int r = root_read_text(root, &text, "sys/fs/cgroup%s/memory.numa_stat", cgroup);

        if (r < 0)
                return r;
        LINE_FOREACH(line, text) {
                Mapping totals = { .counts = line, .page_size = 1 };
                uint64_t bytes;
                int node;

                if (startswith(line, "anon ") || startswith(line, "shmem "))
                        while (mapping_next_node(&totals, &node, &bytes))
                                if (add_usage(survey, node, bytes, 0) < 0)
                                        return -ENOMEM;
        }
        return 0;
}

void survey_done(Survey *survey) {
        vector_done(&survey->nodes);
        *survey = (Survey){};
}
