/* SPDX-License-Identifier: MIT */
/* In which shares a process's pages lie on the nodes, and how to bring them back to those shares.
 *
 * The kernel does not remember where a page was, and a list of them all would be huge. But threads tend to have
 * mappings of their own, so shares are kept for each of the larger mappings. Like all in pages.h, this can block. */
#pragma once

#include "kernel/pages.h"

#define OTHER_MAPPINGS 0

typedef struct PageShare {
        uintptr_t mapping; /* Its first address, or OTHER_MAPPINGS for all that are not listed. */
        int node;
        uint64_t bytes;
} PageShare;

typedef VECTOR(PageShare) PageShareList;

/* Only the pages that a move would take are counted. */
typedef struct PageShares {
        PageShareList parts; /* By mapping and node. */
        bool policy_is_ours; /* A rule gave the process its memory policy, so that does not hold its pages. */
} PageShares;

typedef struct PageReturn {
        uint64_t bytes;
        uint64_t astray; /* Those of them that would still have to move. */
} PageReturn;

int page_shares_add(PageShares *shares, PageShare part);
int page_shares_copy(PageShares *to, const PageShares *from);
void page_shares_done(PageShares *shares);

/* Both look only at `nodes`, and take a process that has gone for one without pages. */

int process_read_shares(const Kernel *kernel, pid_t pid, const Set *nodes, const Policies *ours, size_t mappings_max,
                        PageShares *ret);
/* Fills in the transfer itself, apart from `cancelled`. Adds to `outcome`, also after a failure. */
int process_return_pages(const Kernel *kernel, pid_t pid, uint64_t start, const Set *nodes, const PageShares *shares,
                         PageTransfer *transfer, PageReturn *outcome);
