/* SPDX-License-Identifier: MIT */
/* migrate_pages() would do this in one call, but cannot be paced or stopped, stalls the process's
 * mmap() meanwhile, and takes shared libraries along. So pages go in batches through move_pages().
 *
 * A call that moves pages drains every CPU's lists of pages first, so batches are large, and hold only
 * pages that are known to be in the wrong place. Asking where a page is disturbs nobody.
 *
 * A transparent huge page moves as a whole, and would go uncounted in part if it straddled two batches.
 * So addresses are taken in aligned windows, and a batch ends only where a window does. */

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/text.h"
#include "kernel/live.h"

#define BATCH_BYTES (32 * MIB)
/* In pages. It is a multiple of a huge page, whether a page has 4, 16 or 64 KiB. */
#define WINDOW 8192
/* A batch that is not full yet has fewer pages than a window. */
#define BATCH_MAX (2 * WINDOW)
#define CALLS_PER_BATCH_MAX 4
/* Scanning a huge reservation for a few pages would cost more than their place can gain. */
#define SPARSEST 65536
#define NAP (20 * USEC_PER_MSEC)
#define STATUS_UNSET INT_MIN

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
        int node;             /* The last batch went here. */
        uintptr_t window_end; /* Of the last window that was looked at. */
        size_t n_pages;
        void *pages[BATCH_MAX];
        int nodes[BATCH_MAX], status[BATCH_MAX];
        uint64_t entries[WINDOW];
} Mover;

/* The system calls go by the number alone. The process's own stat file would add up all of its threads. */
static int check_identity(const Mover *mover) {
        ProcessStat stat;
        int r = thread_read(mover->kernel, mover->pid, mover->pid, &stat);

        if (r < 0)
                return r;
        return r == FACT_FOUND && stat.start == mover->start ? 0 : -ESRCH;
}

static int query_nodes(Mover *mover, size_t first) {
        long r = syscall(SYS_move_pages, mover->pid, mover->n_pages - first, mover->pages + first, NULL,
                         mover->status + first, 0);

        return r < 0 ? negative_errno() : 0;
}

/* NUMA balancing unmaps pages to see who touches them, and Linux 6.1 then reports them as absent.
 * Reading a byte maps them again. Returns whether there were any. */
static bool touch_hidden_pages(const Mover *mover, size_t first) {
        struct iovec remote[IOV_MAX];
        char discarded[IOV_MAX];
        bool any = false;

        for (size_t i = first; i < mover->n_pages;) {
                size_t n = 0;

                for (; i < mover->n_pages && n < IOV_MAX; i++)
                        if (mover->status[i] == -ENOENT || mover->status[i] == -EFAULT)
                                remote[n++] = (struct iovec){ mover->pages[i], 1 };
                if (n > 0)
                        (void) process_vm_readv(mover->pid, &(struct iovec){ discarded, n }, 1, remote, n, 0);
                any |= n > 0;
        }
        explicit_bzero(discarded, sizeof(discarded));
        return any;
}

/* Puts the node of each page from `first` on, or an error, into its status. */
static int locate(Mover *mover, size_t first) {
        int r = check_identity(mover);

        if (r < 0)
                return r;
        r = query_nodes(mover, first);
        return r >= 0 && touch_hidden_pages(mover, first) ? query_nodes(mover, first) : r;
}

/* Of the pages from `first` on, keeps those that are on the transfer's sources. */
static int keep_misplaced(Mover *mover, size_t first) {
        size_t kept = first;
        int r = locate(mover, first);

        if (r < 0)
                return r;
        for (size_t i = first; i < mover->n_pages; i++)
                if (set_has(&mover->transfer->sources, mover->status[i]))
                        mover->pages[kept++] = mover->pages[i];
        mover->n_pages = kept;
        return 0;
}

/* A call takes the time of a full batch at least, so that small ones and failures cannot crowd either. */
static void keep_pace(const PageTransfer *transfer, usec_t began, uint64_t bytes) {
        usec_t due = began + MAX(bytes, BATCH_BYTES) * USEC_PER_SEC / PAGE_MOVE_RATE;

        for (usec_t time = now(); time < due && !*transfer->cancelled; time = now())
                usleep(MIN(due - time, NAP));
}

/* The kernel moves what it has gathered whenever it meets a page that it cannot take, such as the second
 * of a huge page, and ends the call if that fails. It has then set that page's status and no later one,
 * and counts the later ones as failed too. Returns the first page that is worth another call. */
static size_t find_untried(const Mover *mover, size_t first, size_t n_failed) {
        uintptr_t huge_size = mover->page_size / sizeof(uint64_t) * mover->page_size, huge_page;
        size_t next = mover->n_pages;

        while (next > first && mover->status[next - 1] == STATUS_UNSET)
                next--;
        if (next == first || n_failed <= mover->n_pages - next)
                return mover->n_pages;

        huge_page = (uintptr_t) mover->pages[next - 1] / huge_size;
        while (next < mover->n_pages && (uintptr_t) mover->pages[next] / huge_size == huge_page)
                next++;
        return next;
}

/* Makes one call for the pages from `*first` on, and advances that past those which it has dealt with. */
static int move_to_node(Mover *mover, size_t *first) {
        PageTransfer *transfer = mover->transfer;
        size_t from = *first, n = mover->n_pages - from;
        usec_t began = now();
        long n_failed;
        int r;

        for (size_t i = from; i < mover->n_pages; i++) {
                mover->nodes[i] = mover->node;
                mover->status[i] = STATUS_UNSET;
        }
        n_failed = syscall(SYS_move_pages, mover->pid, n, mover->pages + from, mover->nodes + from,
                           mover->status + from, MPOL_MF_MOVE);
        r = n_failed < 0 ? negative_errno() : 0;
        if (r >= 0)
                *first = find_untried(mover, from, n_failed);

        transfer->steps++;
        keep_pace(transfer, began, n * mover->page_size);
        return r;
}

/* What the move itself reports is not to be trusted for huge pages, so the pages are looked up again. */
static void count_arrivals(Mover *mover) {
        if (locate(mover, 0) < 0)
                return;
        for (size_t i = 0; i < mover->n_pages; i++)
                if (set_has(&mover->transfer->nodes, mover->status[i]))
                        mover->transfer->moved_bytes += mover->page_size;
}

static void take_next_node(Mover *mover) {
        int next = set_next(&mover->transfer->nodes, mover->node);

        mover->node = next >= 0 ? next : set_first(mover->transfer->nodes);
}

/* Several nodes take turns, and a full one is passed over. */
static int flush(Mover *mover) {
        int n_full = 0, n_nodes = set_count(mover->transfer->nodes), r = 0;
        size_t first = 0;

        if (mover->n_pages == 0)
                return 0;
        take_next_node(mover);
        for (int calls = 0; r >= 0 && first < mover->n_pages && calls < CALLS_PER_BATCH_MAX + n_full; calls++) {
                r = *mover->transfer->cancelled ? -ECANCELED : check_identity(mover);
                if (r < 0)
                        break;
                r = move_to_node(mover, &first);
                if (r == -ENOMEM && ++n_full < n_nodes) {
                        take_next_node(mover);
                        r = 0;
                }
        }
        count_arrivals(mover);
        mover->n_pages = 0;
        return r;
}

/* Adds the misplaced pages of a part of one window to the batch, and returns how many they are. */
static int gather(Mover *mover, uintptr_t start, uintptr_t end) {
        size_t first = mover->n_pages;
        ssize_t size = pread(mover->pagemap, mover->entries, (end - start) / mover->page_size * sizeof(uint64_t),
                             (off_t) (start / mover->page_size * sizeof(uint64_t)));
        int r;

        if (size <= 0)
                return -ESRCH;
        mover->transfer->steps++;
        for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
                if ((mover->entries[i] & (PAGEMAP_PRESENT | PAGEMAP_FILE_OR_SHARED | PAGEMAP_EXCLUSIVE)) !=
                    (PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE))
                        continue;
                assert(mover->n_pages < BATCH_MAX);
                /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
                mover->pages[mover->n_pages++] = (void *) (start + i * mover->page_size);
        }
        r = mover->n_pages > first ? keep_misplaced(mover, first) : 0;
        return r < 0 ? r : (int) (mover->n_pages - first);
}

static int move_range(Mover *mover, uintptr_t start, uintptr_t end, uint64_t misplaced) {
        uintptr_t window_size = WINDOW * mover->page_size;

        for (uint64_t found = 0; start < end && found < misplaced; start = mover->window_end) {
                int r;

                if (*mover->transfer->cancelled)
                        return -ECANCELED;
                r = start >= mover->window_end && mover->n_pages * mover->page_size >= BATCH_BYTES ? flush(mover) : 0;
                if (r < 0)
                        return r;

                mover->window_end = (start / window_size + 1) * window_size;
                r = gather(mover, start, MIN(end, mover->window_end));
                if (r < 0)
                        return r;
                found += r * mover->page_size;
                if (mover->transfer->quotas && found > misplaced)
                        mover->n_pages -= (found - misplaced) / mover->page_size;
        }
        return 0;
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

static int move_mappings(Mover *mover, const ProcessMemory *memory, const char *maps) {
        uintptr_t done = 0;

        LINE_FOREACH(line, memory->numa_maps) {
                uint64_t misplaced;
                Mapping mapping;
                uintptr_t end;
                int r;

                /* The file may repeat itself where the mappings change while it is read. */
                if (mapping_parse(line, &mapping) < 0 || mapping.start < done)
                        continue;
                misplaced = transfer_bytes_of(mover->transfer, &mapping, memory);
                end = find_end(&maps, mapping.start);
                if (misplaced == 0 || (end - mapping.start) / misplaced >= SPARSEST)
                        continue;
                r = move_range(mover, mapping.start, end, misplaced);
                if (r < 0)
                        return r;
                done = end;
        }
        return flush(mover);
}

int live_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer) {
        _cleanup_close_ int pagemap = kernel_open_file(kernel, "proc/%d/pagemap", pid);
        _cleanup_(process_memory_done) ProcessMemory memory = {};
        _cleanup_free_ Mover *mover = NULL;
        _cleanup_free_ char *maps = NULL;
        int r;

        if (pagemap < 0)
                return pagemap;
        r = process_load_memory(kernel, pid, &memory);
        if (r < 0)
                return r;
        transfer->steps++;
        r = kernel_load_file(kernel, &maps, "proc/%d/maps", pid);
        if (r < 0)
                return r;

        mover = malloc(sizeof(Mover));
        if (!mover)
                return -ENOMEM;
        *mover = (Mover){ transfer, kernel, pid, start, pagemap, getpagesize(), -1 };
        return move_mappings(mover, &memory, maps);
}
