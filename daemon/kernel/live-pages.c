/* SPDX-License-Identifier: MIT */
/* migrate_pages() would do this in one call, but cannot be paced or stopped, stalls the process's
 * mmap() meanwhile, and takes shared libraries along. So pages go in batches through move_pages(). */

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/text.h"
#include "kernel/live.h"

#define BATCH 512
#define PAGEMAP_CHUNK 8192
/* Scanning a huge reservation for a few pages would cost more than their place can gain. */
#define SPARSEST 65536

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FILE_OR_SHARED (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

typedef struct Mover {
        PageTransfer *transfer;
        const Kernel *kernel;
        pid_t pid;
        uint64_t start;
        int pagemap;
        size_t page_size;
        int node;       /* The last batch went here. */
        uint64_t found; /* remote bytes seen in this mapping */
        void *pages[BATCH];
        size_t n_pages;
} Mover;

static int call_move_pages(const Mover *mover, size_t n, void *const pages[], const int nodes[], int status[]) {
        return syscall(SYS_move_pages, mover->pid, n, pages, nodes, status, nodes ? MPOL_MF_MOVE : 0) < 0
                       ? negative_errno()
                       : 0;
}

/* NUMA balancing unmaps pages to see who touches them, and Linux 6.1 then reports them as absent.
 * Reading a byte maps them again. Returns whether there were any. */
static bool touch_hidden_pages(const Mover *mover, const int status[]) {
        struct iovec remote[BATCH];
        char discarded[BATCH];
        size_t n = 0;

        for (size_t i = 0; i < mover->n_pages; i++)
                if (status[i] == -ENOENT || status[i] == -EFAULT)
                        remote[n++] = (struct iovec){ mover->pages[i], 1 };
        if (n > 0)
                (void) process_vm_readv(mover->pid, &(struct iovec){ discarded, n }, 1, remote, n, 0);
        explicit_bzero(discarded, n);
        return n > 0;
}

static void keep_pace(const PageTransfer *transfer) {
        usec_t due = transfer->started + transfer->moved_bytes / (PAGE_MOVE_RATE / USEC_PER_SEC), time = now();

        if (due > time)
                usleep(due - time);
}

static int flush(Mover *mover) {
        int status[BATCH], nodes[BATCH], r;
        size_t n = 0;
        ProcessStat stat;

        if (mover->n_pages == 0)
                return 0;
        mover->transfer->steps++;
        /* The process's own stat file would add up all of its threads, once for every batch. */
        r = thread_read(mover->kernel, mover->pid, mover->pid, &stat);
        if (r < 0)
                return r;
        if (r == FACT_ABSENT || stat.start != mover->start)
                return -ESRCH;

        r = call_move_pages(mover, mover->n_pages, mover->pages, NULL, status);
        if (r >= 0 && touch_hidden_pages(mover, status))
                r = call_move_pages(mover, mover->n_pages, mover->pages, NULL, status);
        for (size_t i = 0; r >= 0 && i < mover->n_pages; i++)
                if (status[i] >= 0 && !set_has(&mover->transfer->nodes, status[i]))
                        mover->pages[n++] = mover->pages[i];
        mover->n_pages = 0;
        if (n == 0)
                return r;
        mover->found += n * mover->page_size;

        /* Several nodes take turns, and a full one is passed over. */
        r = -ENOMEM;
        for (int tries = set_count(mover->transfer->nodes); r == -ENOMEM && tries > 0; tries--) {
                mover->node = set_next(&mover->transfer->nodes, mover->node) >= 0
                                      ? set_next(&mover->transfer->nodes, mover->node)
                                      : set_first(mover->transfer->nodes);
                for (size_t i = 0; i < n; i++)
                        nodes[i] = mover->node;
                r = call_move_pages(mover, n, mover->pages, nodes, status);
        }

        /* What the move itself reports is not to be trusted for huge pages. */
        if (call_move_pages(mover, n, mover->pages, NULL, status) >= 0)
                for (size_t i = 0; i < n; i++)
                        mover->transfer->moved_bytes +=
                                set_has(&mover->transfer->nodes, status[i]) ? mover->page_size : 0;
        keep_pace(mover->transfer);
        return r;
}

static int move_range(Mover *mover, uintptr_t start, uintptr_t end, uint64_t remote) {
        uint64_t entries[PAGEMAP_CHUNK];
        int r = 0;

        mover->found = 0;
        for (uintptr_t address = start; address < end && mover->found < remote && r >= 0;) {
                size_t wanted = MIN((end - address) / mover->page_size, (size_t) PAGEMAP_CHUNK);
                ssize_t size = pread(mover->pagemap, entries, wanted * sizeof(uint64_t),
                                     (off_t) (address / mover->page_size * sizeof(uint64_t)));

                if (size <= 0)
                        return -ESRCH;
                mover->transfer->steps++;
                for (size_t i = 0; i < size / sizeof(uint64_t) && r >= 0; i++, address += mover->page_size) {
                        if (*mover->transfer->cancelled)
                                return -ECANCELED;
                        if ((entries[i] & (PAGEMAP_PRESENT | PAGEMAP_FILE_OR_SHARED | PAGEMAP_EXCLUSIVE)) !=
                            (PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE))
                                continue;
                        mover->pages[mover->n_pages++] = (void *) address; /* NOLINT(performance-no-int-to-ptr) */
                        if (mover->n_pages == BATCH)
                                r = flush(mover);
                }
        }
        if (r < 0)
                return r;
        return flush(mover);
}

/* Both files are in the order of addresses, so `*maps` only moves forward. */
static uintptr_t find_end(const char **maps, uintptr_t start) {
        for (; *maps && **maps; *maps = strchr(*maps, '\n') ? strchr(*maps, '\n') + 1 : NULL) {
                char *dash;
                uintptr_t first = (uintptr_t) strtoull(*maps, &dash, 16);

                if (first >= start)
                        return first == start && *dash == '-' ? (uintptr_t) strtoull(dash + 1, NULL, 16) : start;
        }
        return start;
}

static int move_mappings(Mover *mover, char *numa_maps, const char *maps) {
        LINE_FOREACH(line, numa_maps) {
                Mapping mapping;
                uint64_t remote;
                uintptr_t end;
                int r;

                if (mapping_parse(line, &mapping) < 0)
                        continue;
                remote = mapping_bytes_to_move(&mapping, &mover->transfer->nodes);
                end = find_end(&maps, mapping.start);
                if (remote == 0 || (end - mapping.start) / remote >= SPARSEST)
                        continue;
                r = move_range(mover, mapping.start, end, remote);
                if (r < 0)
                        return r;
        }
        return 0;
}

int live_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer) {
        _cleanup_close_ int pagemap = kernel_open_file(kernel, "proc/%d/pagemap", pid);
        _cleanup_free_ char *numa_maps = NULL, *maps = NULL;
        Mover mover = { transfer, kernel, pid, start, pagemap, getpagesize(), -1 };
        int r;

        if (pagemap < 0)
                return pagemap;
        r = kernel_load_file(kernel, &numa_maps, "proc/%d/numa_maps", pid);
        if (r < 0)
                return r;
        transfer->steps++;
        r = kernel_load_file(kernel, &maps, "proc/%d/maps", pid);
        if (r < 0)
                return r;
        return move_mappings(&mover, numa_maps, maps);
}
