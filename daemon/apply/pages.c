/* SPDX-License-Identifier: MIT */
/* migrate_pages() would do this in one call, but cannot be paced or stopped, stalls the process's
 * mmap() meanwhile, and takes shared libraries along. So pages go in batches through move_pages(). */

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "apply/pages.h"
#include "base/text.h"
#include "host/memory.h"
#include "host/processes.h"

#define BATCH 512
#define PAGEMAP_CHUNK 8192
/* Scanning a huge reservation for a few pages would cost more than their place can gain. */
#define SPARSEST 65536

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FILE_OR_SHARED (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

typedef struct Mover {
        PageMove *move;
        const Root *root;
        pid_t pid;
        uint64_t start;
        int pagemap;
        size_t page_size;
        int node;       /* that took the last batch */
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

static void keep_pace(const PageMove *move) {
        usec_t due = move->started + move->moved / (PAGE_MOVE_RATE / USEC_PER_SEC), time = now();

        if (due > time)
                usleep(due - time);
}

static int flush(Mover *mover) {
        int status[BATCH], nodes[BATCH], r;
        size_t n = 0;
        Stat stat;

        if (mover->n_pages == 0)
                return 0;
        /* The process's own stat file would add up all of its threads, once for every batch. */
        if (thread_read(mover->root, mover->pid, mover->pid, &stat) < 0 || stat.start != mover->start)
                return -ESRCH;

        r = call_move_pages(mover, mover->n_pages, mover->pages, NULL, status);
        if (r >= 0 && touch_hidden_pages(mover, status))
                r = call_move_pages(mover, mover->n_pages, mover->pages, NULL, status);
        for (size_t i = 0; r >= 0 && i < mover->n_pages; i++)
                if (status[i] >= 0 && !set_has(&mover->move->nodes, status[i]))
                        mover->pages[n++] = mover->pages[i];
        mover->n_pages = 0;
        if (n == 0)
                return r;
        mover->found += n * mover->page_size;

        /* Several nodes take turns, and a full one is passed over. */
        r = -ENOMEM;
        for (int tries = set_count(mover->move->nodes); r == -ENOMEM && tries > 0; tries--) {
                mover->node = set_next(&mover->move->nodes, mover->node) >= 0
                                      ? set_next(&mover->move->nodes, mover->node)
                                      : set_first(mover->move->nodes);
                for (size_t i = 0; i < n; i++)
                        nodes[i] = mover->node;
                r = call_move_pages(mover, n, mover->pages, nodes, status);
        }

        /* What the move itself reports is not to be trusted for huge pages. */
        if (call_move_pages(mover, n, mover->pages, NULL, status) >= 0)
                for (size_t i = 0; i < n; i++)
                        mover->move->moved += set_has(&mover->move->nodes, status[i]) ? mover->page_size : 0;
        keep_pace(mover->move);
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
                for (size_t i = 0; i < size / sizeof(uint64_t) && r >= 0; i++, address += mover->page_size) {
                        if (*mover->move->cancelled)
                                return -ECANCELED;
                        if ((entries[i] & (PAGEMAP_PRESENT | PAGEMAP_FILE_OR_SHARED | PAGEMAP_EXCLUSIVE)) !=
                            (PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE))
                                continue;
                        mover->pages[mover->n_pages++] = (void *) address; /* NOLINT(performance-no-int-to-ptr) */
                        if (mover->n_pages == BATCH)
                                r = flush(mover);
                }
        }
        return r ?: flush(mover);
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

int pages_move(PageMove *move, const Root *root, pid_t pid, uint64_t start) {
        _cleanup_close_ int pagemap = root_open_file(root, "proc/%d/pagemap", pid);
        _cleanup_free_ char *numa_maps = NULL, *maps = NULL;
        Mover mover = { move, root, pid, start, pagemap, getpagesize(), -1 };
        int r = MIN(pagemap, 0) ?: root_read_text(root, &numa_maps, "proc/%d/numa_maps", pid);
        const char *cursor;

        r = r ?: root_read_text(root, &maps, "proc/%d/maps", pid);
        cursor = maps;

        if (r >= 0)
                LINE_FOREACH(line, numa_maps) {
                        uint64_t bytes, remote = 0;
                        Mapping mapping;
                        int node;

                        if (r < 0 || mapping_parse(line, &mapping) < 0 || !mapping.anonymous || mapping.huge ||
                            mapping.policy == POLICY_BIND)
                                continue;
                        while (mapping_next_node(&mapping, &node, &bytes))
                                remote += set_has(&move->nodes, node) ? 0 : bytes;

                        uintptr_t end = find_end(&cursor, mapping.start);
                        if (remote > 0 && (end - mapping.start) / remote < SPARSEST)
                                r = move_range(&mover, mapping.start, end, remote);
                }
        /* EINVAL: it is exiting, and has no memory any more. */
        return r == -ESRCH || r == -ENOENT || r == -EINVAL ? 0 : r;
}
