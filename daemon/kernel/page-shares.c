/* SPDX-License-Identifier: MIT */
#include "kernel/page-shares.h"
#include "base/text.h"
#include "kernel/backend.h"

/* Each move takes the time of a full batch, and a running process strays by this much on its own. */
#define WORTH_RETURNING (256 * KIB)
/* Pages that were busy may move at a second try. */
#define ATTEMPTS 2

/* By how many bytes each node has more than its share. */
typedef struct Balance {
        int64_t surplus[NODES_MAX];
} Balance;

typedef struct Move {
        int from, to;
        PageQuota quota;
} Move;

typedef VECTOR(Move) Moves;

/* Consecutive parts of a list. */
typedef struct Parts {
        const PageShare *items;
        size_t n;
} Parts;

static void moves_done(Moves *moves) {
        vector_done(moves);
}

static void page_quotas_done(PageQuotas *quotas) {
        vector_done(quotas);
}

static int compare_parts(const void *left, const void *right) {
        const PageShare *a = left, *b = right;

        return COMPARE(a->mapping, b->mapping) ?: COMPARE(a->node, b->node);
}

int page_shares_add(PageShares *shares, PageShare part) {
        PageShare *slot = vector_find(&shares->parts, &part, compare_parts);

        if (slot) {
                slot->bytes += part.bytes;
                return 0;
        }
        slot = vector_insert(&shares->parts, vector_bound(&shares->parts, &part, compare_parts));
        if (!slot)
                return -ENOMEM;
        *slot = part;
        return 0;
}

int page_shares_copy(PageShares *to, const PageShares *from) {
        to->policy_is_ours = from->policy_is_ours;
        FOREACH(part, from->parts)
                if (page_shares_add(to, *part) < 0)
                        return -ENOMEM;
        return 0;
}

void page_shares_done(PageShares *shares) {
        vector_done(&shares->parts);
}

static Parts all_parts(const PageShares *shares) {
        return (Parts){ shares->parts.items, shares->parts.n };
}

static Parts parts_of_mapping(const PageShares *shares, uintptr_t mapping) {
        size_t first = vector_bound(&shares->parts, &((PageShare){ mapping, -1 }), compare_parts);
        size_t end = vector_bound(&shares->parts, &((PageShare){ mapping, INT_MAX }), compare_parts);

        return end > first ? (Parts){ shares->parts.items + first, end - first } : (Parts){};
}

static uint64_t count_bytes(Parts parts) {
        uint64_t bytes = 0;

        FOREACH(part, parts)
                bytes += part->bytes;
        return bytes;
}

/* Lists every mapping that the transfer would take from its sources. This cuts `memory` up. */
static int list_mappings(ProcessMemory *memory, const PageTransfer *transfer, PageShares *ret) {
        uintptr_t last = 0;

        LINE_FOREACH(line, memory->numa_maps) {
                PageShare part;
                Mapping mapping;

                /* The file may repeat itself where the mappings change while it is read. */
                if (mapping_parse(line, &mapping) < 0 || mapping.start <= last ||
                    transfer_bytes_of(transfer, &mapping, memory) == 0)
                        continue;
                last = part.mapping = mapping.start;
                while (mapping_next_node(&mapping, &part.node, &part.bytes))
                        if (set_has(&transfer->sources, part.node) && page_shares_add(ret, part) < 0)
                                return -ENOMEM;
        }
        return 0;
}

static size_t count_mappings_from(const PageShares *shares, uint64_t bytes) {
        uintptr_t last = OTHER_MAPPINGS;
        size_t n = 0;

        FOREACH(part, shares->parts)
                if (TAKE(last, part->mapping) != part->mapping)
                        n += count_bytes(parts_of_mapping(shares, part->mapping)) >= bytes;
        return n;
}

static int keep_largest(const PageShares *all, size_t mappings_max, PageShares *ret) {
        uint64_t least = WORTH_RETURNING;
        bool on_one_node = true;

        FOREACH(part, all->parts)
                on_one_node &= part->node == all->parts.items[0].node;
        while (count_mappings_from(all, least) > mappings_max)
                least *= 2;

        FOREACH(part, all->parts) {
                PageShare kept = *part;

                if (on_one_node || count_bytes(parts_of_mapping(all, part->mapping)) < least)
                        kept.mapping = OTHER_MAPPINGS;
                if (page_shares_add(ret, kept) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int process_read_shares(const Kernel *kernel, pid_t pid, const Set *nodes, const Policies *ours, size_t mappings_max,
                        PageShares *ret) {
        _cleanup_(page_shares_done) PageShares all = {}, shares = {};
        _cleanup_(process_memory_done) ProcessMemory memory = {};
        int r = process_read_memory(kernel, pid, &memory);

        if (r != FACT_FOUND)
                return r;
        shares.policy_is_ours = policies_contain(ours, memory.program.policy, memory.policy_nodes);
        r = list_mappings(&memory, &(PageTransfer){ .sources = *nodes, .ours = *ours }, &all);
        if (r < 0)
                return r;
        r = keep_largest(&all, mappings_max, &shares);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(shares);
        return 0;
}

/* Memory may have grown or shrunk since, so the earlier shares are applied to what is there now. */
static void weigh(Parts present, Parts earlier, Balance *ret) {
        double scale = (double) count_bytes(present) / (double) MAX(count_bytes(earlier), 1);

        *ret = (Balance){};
        FOREACH(part, present)
                ret->surplus[part->node] += (int64_t) part->bytes;
        FOREACH(part, earlier)
                ret->surplus[part->node] -= (int64_t) ((double) part->bytes * scale);
}

static void shift(Balance *balance, const Move *move) {
        balance->surplus[move->from] -= (int64_t) move->quota.bytes;
        balance->surplus[move->to] += (int64_t) move->quota.bytes;
}

/* Hands as much of the part as its node has too much to the nodes that have too little. */
static int even_out(const PageShare *part, const Set *nodes, Balance *balance, Moves *moves) {
        int64_t left = MIN((int64_t) part->bytes, balance->surplus[part->node]);

        SET_FOREACH(node, nodes) {
                int64_t bytes = MIN(left, -balance->surplus[node]);
                Move move = { part->node, node, { part->mapping, bytes } };

                if (bytes <= 0)
                        continue;
                if (vector_append(moves, move) < 0)
                        return -ENOMEM;
                shift(balance, &move);
                left -= bytes;
        }
        return 0;
}

static int compare_moves(const void *left, const void *right) {
        const Move *a = left, *b = right;

        return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->quota.mapping, b->quota.mapping);
}

/* Each listed mapping gets its own shares back. The others then make up those of the process as a whole. */
static int choose_moves(const PageShares *present, const PageShares *earlier, const Set *nodes, Moves *ret) {
        uintptr_t last = OTHER_MAPPINGS;
        Balance balance;

        FOREACH(part, present->parts) {
                Parts listed = parts_of_mapping(earlier, part->mapping);

                if (listed.n > 0 && TAKE(last, part->mapping) != part->mapping)
                        weigh(parts_of_mapping(present, part->mapping), listed, &balance);
                if (listed.n > 0 && even_out(part, nodes, &balance, ret) < 0)
                        return -ENOMEM;
        }

        weigh(all_parts(present), all_parts(earlier), &balance);
        FOREACH(move, *ret)
                shift(&balance, move);
        FOREACH(part, present->parts)
                if (parts_of_mapping(earlier, part->mapping).n == 0 && even_out(part, nodes, &balance, ret) < 0)
                        return -ENOMEM;
        vector_sort(ret, compare_moves);
        return 0;
}

static int survey(const Kernel *kernel, pid_t pid, uint64_t start, const Set *nodes, const PageShares *earlier,
                  PageTransfer *transfer, Moves *ret_moves, PageReturn *ret) {
        _cleanup_(process_memory_done) ProcessMemory memory = {};
        _cleanup_(page_shares_done) PageShares present = {};
        ProcessStat stat;
        int r;

        *ret = (PageReturn){};
        r = thread_read(kernel, pid, pid, &stat);
        if (r != FACT_FOUND || stat.start != start)
                return MIN(r, 0);
        r = process_read_memory(kernel, pid, &memory);
        transfer->steps++;
        if (r != FACT_FOUND)
                return r;

        policies_done(&transfer->ours);
        if (earlier->policy_is_ours && policies_add(&transfer->ours, memory.program.policy, memory.policy_nodes) < 0)
                return -ENOMEM;
        r = list_mappings(&memory, &(PageTransfer){ .sources = *nodes, .ours = transfer->ours }, &present);
        if (r < 0)
                return r;
        r = choose_moves(&present, earlier, nodes, ret_moves);
        if (r < 0)
                return r;

        ret->bytes = count_bytes(all_parts(&present));
        FOREACH(move, *ret_moves)
                ret->astray += move->quota.bytes;
        return 0;
}

/* One transfer takes all that goes from one node to another. A node that is full does not stop the others. */
static int make_moves(const Kernel *kernel, pid_t pid, uint64_t start, const Moves *moves, PageTransfer *transfer) {
        int error = 0;

        for (size_t i = 0; i < moves->n && error != -ECANCELED;) {
                _cleanup_(page_quotas_done) PageQuotas quotas = {};
                const Move *first = &moves->items[i];
                int r;

                for (; i < moves->n && moves->items[i].from == first->from && moves->items[i].to == first->to; i++)
                        if (vector_append(&quotas, moves->items[i].quota) < 0)
                                return -ENOMEM;
                transfer->sources = set_of(first->from);
                transfer->nodes = set_of(first->to);
                transfer->quotas = &quotas;
                r = process_move_pages(kernel, pid, start, transfer);
                transfer->quotas = NULL;
                error = r < 0 ? r : error;
        }
        return error;
}

int process_return_pages(const Kernel *kernel, pid_t pid, uint64_t start, const Set *nodes, const PageShares *shares,
                         PageTransfer *transfer, PageReturn *outcome) {
        PageReturn found = {};
        int error = 0;

        for (unsigned attempts = 0; shares->parts.n > 0; attempts++) {
                _cleanup_(moves_done) Moves moves = {};
                int r = survey(kernel, pid, start, nodes, shares, transfer, &moves, &found);

                if (r < 0)
                        return r;
                if (found.astray < WORTH_RETURNING || attempts == ATTEMPTS || error < 0)
                        break;
                error = make_moves(kernel, pid, start, &moves, transfer);
        }
        outcome->bytes += found.bytes;
        outcome->astray += found.astray;
        return error;
}
