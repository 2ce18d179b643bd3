/* SPDX-License-Identifier: MIT */
#include "base/text.h"
#include "kernel/backend.h"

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

uint64_t mapping_bytes_to_move(const Mapping *mapping, const Set *nodes) {
        Mapping cursor = *mapping;
        uint64_t bytes, remote = 0;
        int node;

        if (!mapping->anonymous || mapping->huge || mapping->policy == POLICY_BIND)
                return 0;
        while (mapping_next_node(&cursor, &node, &bytes))
                if (!set_has(nodes, node))
                        remote += bytes;
        return remote;
}

static void await_memory_lock(const Kernel *kernel, pid_t pid) {
        if (kernel->backend->await_memory_lock)
                kernel->backend->await_memory_lock(kernel, pid);
}

int process_read_numa_maps(const Kernel *kernel, pid_t pid, char **ret) {
        await_memory_lock(kernel, pid);
        return kernel_read_text(kernel, ret, "proc/%d/numa_maps", pid);
}

int process_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer) {
        int r;

        assert(pid > 0);
        assert(transfer->cancelled);

        await_memory_lock(kernel, pid);
        r = kernel->backend->move_pages(kernel, pid, start, transfer);
        transfer->steps++;
        /* With EINVAL it is exiting, and has no memory any more. */
        return r == -ESRCH || r == -ENOENT || r == -EINVAL ? 0 : r;
}
