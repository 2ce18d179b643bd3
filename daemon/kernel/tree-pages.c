/* SPDX-License-Identifier: MIT */
/* A tree's page moves. tree.c describes the files. */

#include "base/text.h"
#include "kernel/tree.h"

typedef struct Mover {
        PageTransfer *transfer;
        const ProcessMemory *memory;
        uint64_t room[NODES_MAX]; /* bytes that each of the transfer's nodes can still take */
        int node;                 /* The last mapping went here. */
        uint64_t moved_bytes;
} Mover;

static int read_room(const Kernel *kernel, Mover *mover) {
        SET_FOREACH(node, &mover->transfer->nodes) {
                char text[4096];
                int r = kernel_read_value(kernel, text, sizeof(text), "sys/devices/system/node/node%d/meminfo", node);

                assert(node < NODES_MAX);
                if (r < 0)
                        return r;
                mover->room[node] = text_value(text, "MemFree:") * KIB;
        }
        return 0;
}

/* Several nodes take turns, and a full one is passed over. */
static int take_room(Mover *mover, uint64_t bytes) {
        const Set *nodes = &mover->transfer->nodes;

        for (int tries = set_count(*nodes); tries > 0; tries--) {
                mover->node = set_next(nodes, mover->node) >= 0 ? set_next(nodes, mover->node) : set_first(*nodes);
                if (mover->room[mover->node] >= bytes) {
                        mover->room[mover->node] -= bytes;
                        mover->moved_bytes += bytes;
                        return 0;
                }
        }
        return -ENOMEM;
}

/* Writes the line anew, with so many bytes taken from the sources' counts and added to that of the mover's node. */
static int write_moved(const Mover *mover, const char *line, Mapping mapping, uint64_t to_move, Strings *lines) {
        const char *first = strstr(mapping.counts, " N"), *rest = first;
        uint64_t pages[NODES_MAX] = {}, bytes;
        char counts[NODES_MAX * 32] = "";
        int node;

        assert(first);
        while (mapping_next_node(&mapping, &node, &bytes)) {
                uint64_t taken = set_has(&mover->transfer->sources, node) ? MIN(bytes, to_move) : 0;

                to_move -= taken;
                pages[mover->node] += taken / mapping.page_size;
                pages[node] += (bytes - taken) / mapping.page_size;
                rest = strchrnul(mapping.counts, ' ');
        }
        for (int id = 0; id < NODES_MAX; id++)
                if (pages[id] > 0)
                        APPEND(counts, " N%d=%ju", id, (uintmax_t) pages[id]);
        return strings_addf(lines, "%.*s%s%s", (int) (first - line), line, counts, rest);
}

static int move_line(Mover *mover, const char *line, Strings *lines) {
        Mapping mapping;
        uint64_t bytes =
                mapping_parse(line, &mapping) < 0 ? 0 : transfer_bytes_of(mover->transfer, &mapping, mover->memory);
        int r;

        mover->transfer->steps++;
        if (bytes == 0)
                return strings_add(lines, line);
        if (*mover->transfer->cancelled)
                return -ECANCELED;
        r = take_room(mover, bytes);
        if (r < 0)
                return r;
        return write_moved(mover, line, mapping, bytes, lines);
}

static int write_lines(const Kernel *kernel, const char *path, const Strings *lines) {
        _cleanup_free_ char *text = NULL;
        size_t size = 1;
        char *end;

        FOREACH(line, *lines)
                size += strlen(*line) + 1;
        text = end = calloc(size, 1);
        if (!text)
                return -ENOMEM;
        FOREACH(line, *lines)
                end = stpcpy(stpcpy(end, *line), "\n");
        return kernel_overwrite(kernel, path, text);
}

/* What has moved before a failure stays moved. */
static int move_file(const Kernel *kernel, const char *path, Mover *mover) {
        _cleanup_(strings_done) Strings lines = {};
        int r, outcome = 0;

        LINE_FOREACH(line, mover->memory->numa_maps) {
                if (outcome >= 0)
                        outcome = move_line(mover, line, &lines);
                if (outcome < 0 && strings_add(&lines, line) < 0)
                        return -ENOMEM;
        }
        if (mover->moved_bytes == 0)
                return outcome;

        r = write_lines(kernel, path, &lines);
        if (r < 0)
                return r;
        mover->transfer->moved_bytes += mover->moved_bytes;
        return outcome;
}

int tree_move_pages(const Kernel *kernel, pid_t pid, uint64_t start, PageTransfer *transfer) {
        _cleanup_(process_memory_done) ProcessMemory memory = {};
        Mover mover = { .transfer = transfer, .memory = &memory, .node = -1 };
        long refusal = 0;
        ProcessStat stat;
        char path[64];
        int r;

        r = thread_read(kernel, pid, pid, &stat);
        if (r < 0)
                return r;
        if (r == FACT_ABSENT || stat.start != start)
                return -ESRCH;

        r = process_load_memory(kernel, pid, &memory);
        if (r < 0)
                return r;
        r = kernel_read_number(kernel, &refusal, "proc/%d/refuse-pages", pid);
        if (r < 0)
                return r;
        if (refusal > 0 && refusal <= ERRNO_MAX)
                return (int) -refusal;

        r = read_room(kernel, &mover);
        if (r < 0)
                return r;
        return move_file(kernel, FORMAT(path, "proc/%d/numa_maps", pid), &mover);
}
