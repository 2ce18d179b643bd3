/* SPDX-License-Identifier: MIT */
#include "kernel/backend.h"

/* The kernel finds that a page is pinned only after it has unmapped it, which a running guest feels. It does
 * not say where the pins are, but a mapping cannot have more free pages than the whole process. */
static bool is_mostly_pinned(const Mapping *mapping, const ProcessMemory *memory) {
        return memory->pinned > 0 && mapping_bytes(mapping, NULL) > 2 * (memory->anonymous - memory->pinned);
}

static int compare_mapping(const void *start, const void *quota) {
        return COMPARE(*(const uintptr_t *) start, ((const PageQuota *) quota)->mapping);
}

static uint64_t find_quota(const PageTransfer *transfer, const Mapping *mapping) {
        const PageQuota *quota;

        if (!transfer->quotas)
                return UINT64_MAX;
        quota = vector_find(transfer->quotas, &mapping->start, compare_mapping);
        return quota ? quota->bytes - quota->bytes % mapping->page_size : 0;
}

uint64_t transfer_bytes_of(const PageTransfer *transfer, const Mapping *mapping, const ProcessMemory *memory) {
        PageClass class = mapping_classify(mapping, memory);

        if (class.kind != PAGES_PRIVATE || pages_are_placed(class, memory->policy_nodes, &transfer->ours) ||
            is_mostly_pinned(mapping, memory))
                return 0;
        return MIN(mapping_bytes(mapping, &transfer->sources), find_quota(transfer, mapping));
}

int process_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer) {
        int r;

        assert(pid > 0);
        assert(transfer->cancelled);
        assert(!set_overlaps(transfer->sources, transfer->nodes));

        await_memory_lock(kernel, pid);
        r = kernel->backend->move_pages(kernel, pid, start, transfer);
        transfer->steps++;
        /* With EINVAL it is exiting, and has no memory any more. */
        return r == -ESRCH || r == -ENOENT || r == -EINVAL ? 0 : r;
}
