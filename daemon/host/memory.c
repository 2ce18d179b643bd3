/* SPDX-License-Identifier: MIT */
#include "host/memory.h"
#include "base/text.h"

static int read_meminfo(const Kernel *kernel, const char *folder, NodeMemory *memory) {
        char text[4096];
        int r = kernel_read_value(kernel, text, sizeof(text), "%s/meminfo", folder);

        /* A kernel without NUMA has no folder for its one node. */
        if (r == FACT_ABSENT && !kernel_exists(kernel, "%s", folder))
                r = kernel_read_value(kernel, text, sizeof(text), "proc/meminfo");
        if (r < 0)
                return r;
        memory->total = text_value(text, "MemTotal:") * KIB;
        memory->free = text_value(text, "MemFree:") * KIB;
        memory->idle_cache = text_value(text, "Inactive(file):") * KIB;
        memory->active_cache = text_value(text, "Active(file):") * KIB;
        return 0;
}

static int read_numastat(const Kernel *kernel, const char *folder, NodeMemory *memory) {
        char text[4096];
        int r = kernel_read_value(kernel, text, sizeof(text), "%s/numastat", folder);

        if (r < 0)
                return r;
        memory->hits = text_value(text, "numa_hit ");
        memory->misses = text_value(text, "numa_miss ");
        memory->foreign = text_value(text, "numa_foreign ");
        if (memory->foreign > 0)
                memory->foreign_share = (double) memory->foreign / ((double) memory->hits + (double) memory->foreign);
        return 0;
}

static int read_huge_pages(const Kernel *kernel, const char *folder, NodeMemory *memory) {
        _cleanup_(strings_done) Strings sizes = {};
        int r = kernel_list(kernel, &sizes, "%s/hugepages", folder);

        if (r < 0)
                return r;
        FOREACH(size, sizes) {
                uint64_t bytes = text_value(*size, "hugepages-") * KIB;
                long n_total = 0, n_free = 0;

                r = kernel_read_number(kernel, &n_total, "%s/hugepages/%s/nr_hugepages", folder, *size);
                if (r < 0)
                        return r;
                r = kernel_read_number(kernel, &n_free, "%s/hugepages/%s/free_hugepages", folder, *size);
                if (r < 0)
                        return r;
                memory->huge_total += bytes * n_total;
                memory->huge_free += bytes * n_free;
        }
        return 0;
}

int node_memory_read(const Kernel *kernel, int node, NodeMemory *ret) {
        NodeMemory memory = { .node = node, .miss_rate = -1 };
        char folder[64];
        int r;

        FORMAT(folder, "sys/devices/system/node/node%d", node);
        r = read_meminfo(kernel, folder, &memory);
        if (r < 0)
                return r;
        r = read_numastat(kernel, folder, &memory);
        if (r < 0)
                return r;
        r = read_huge_pages(kernel, folder, &memory);
        if (r < 0)
                return r;
        *ret = memory;
        return 0;
}
