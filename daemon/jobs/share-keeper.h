/* SPDX-License-Identifier: MIT */
/* Reads in which shares the pages of a trial's processes lie on the nodes, and brings them back to those shares. */
#pragma once

#include "jobs/workers.h"

typedef struct ShareKeeper {
        const JobContext *context;
        Job *current;

        /* Of the last job that was not cancelled. */
        int error;
        PageReturn outcome;
} ShareKeeper;

/* There must be no current job. The first reads only the processes that have no shares yet. */
int share_keeper_read(ShareKeeper *keeper);
int share_keeper_return(ShareKeeper *keeper);
/* The job stays current until it has stopped, which one that is blocked in the kernel may never do. */
void share_keeper_cancel(ShareKeeper *keeper);
/* It grows while the job is not stuck. */
uint64_t share_keeper_steps(const ShareKeeper *keeper);
