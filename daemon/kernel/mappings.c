/* SPDX-License-Identifier: MIT */
#include "kernel/mappings.h"
#include "base/text.h"

bool policies_contain(const Policies *policies, MemoryPolicy mode, const PackedSet *nodes) {
        FOREACH(policy, *policies)
                if (policy->mode == mode && packed_equal(policy->nodes, nodes))
                        return true;
        return false;
}

int policies_add(Policies *policies, MemoryPolicy mode, const PackedSet *nodes) {
        _cleanup_free_ PackedSet *copy = NULL;

        if (policies_contain(policies, mode, nodes))
                return 0;
        if (packed_copy(&copy, nodes) < 0)
                return -ENOMEM;
        return vector_append(policies, ((Policy){ mode, TAKE_PTR(copy) }));
}

int policies_add_all(Policies *policies, const Policies *more) {
        FOREACH(policy, *more)
                if (policies_add(policies, policy->mode, policy->nodes) < 0)
                        return -ENOMEM;
        return 0;
}

void policies_done(Policies *policies) {
        FOREACH(policy, *policies)
                free(policy->nodes);
        vector_done(policies);
}

static void parse_policy(const char *text, Mapping *mapping) {
        static const struct {
                const char *word;
                MemoryPolicy policy;
        } words[] = {
                { "default", POLICY_DEFAULT },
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
                mapping->odd_policy = startswith(rest, "=static") || startswith(rest, "=relative");
                rest += strcspn(rest, ": ");
                if (*rest == ':')
                        (void) set_parse_list(FORMAT(nodes, "%.*s", (int) strcspn(rest + 1, " \n"), rest + 1),
                                              &mapping->policy_nodes);
                return;
        }
        mapping->odd_policy = true;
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
        mapping.huge = strstr(rest, " huge");
        mapping.file = file && !mapping.shared && !mapping.huge;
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

bool mapping_same_policy(const Mapping *a, const Mapping *b) {
        return a->policy == b->policy && a->odd_policy == b->odd_policy && set_equal(a->policy_nodes, b->policy_nodes);
}

uint64_t mapping_bytes(const Mapping *mapping, const Set *nodes) {
        Mapping cursor = *mapping;
        uint64_t bytes, sum = 0;
        int node;

        while (mapping_next_node(&cursor, &node, &bytes))
                if (!nodes || set_has(nodes, node))
                        sum += bytes;
        return sum;
}
