/* SPDX-License-Identifier: MIT */
#include "jobs/share-keeper.h"
#include "plan/pages.h"

/* These bound the size of the state file. */
#define MAPPINGS_PER_PROCESS_MAX 256
#define MAPPINGS_MAX 8192

typedef struct Entry {
        ProcessIdentity process;
        PageShares shares;
} Entry;

typedef struct ShareJob {
        Job job;
        VECTOR(Entry) entries;
        Set nodes;
        size_t mappings_max;
        PageTransfer transfer;
        PageReturn outcome;
        int error;
} ShareJob;

static void run_reading(Job *job) {
        ShareJob *own = (ShareJob *) job;

        FOREACH(entry, own->entries) {
                if (job->cancelled || own->error < 0)
                        break;
                own->error = process_read_shares(job->kernel, entry->process.pid, &own->nodes, &own->transfer.ours,
                                                 own->mappings_max, &entry->shares);
                own->transfer.steps++;
        }
}

static void run_return(Job *job) {
        ShareJob *own = (ShareJob *) job;

        FOREACH(entry, own->entries) {
                int r = job->cancelled
                                ? -ECANCELED
                                : process_return_pages(job->kernel, entry->process.pid, entry->process.start,
                                                       &own->nodes, &entry->shares, &own->transfer, &own->outcome);

                if (r < 0)
                        own->error = r;
        }
}

static void conclude(ShareKeeper *keeper, const ShareJob *job) {
        keeper->current = NULL;
        if (job->job.cancelled)
                return;
        keeper->error = job->error;
        keeper->outcome = job->outcome;
}

static int finish_reading(Job *job, void *userdata) {
        ShareKeeper *keeper = userdata;
        ShareJob *own = (ShareJob *) job;

        if (!job->cancelled && own->error >= 0)
                FOREACH(entry, own->entries)
                        undo_note_trial_shares(&keeper->context->inputs->undo, entry->process.pid, entry->process.start,
                                               &entry->shares);
        conclude(keeper, own);
        return 0;
}

/* What was known about the process's pages would mislead the guards and the next move. */
static void forget_places(const JobContext *context, pid_t pid) {
        const Process *process = process_table_find(&context->inputs->workloads.table, pid);

        walks_forget(context->walks, pid);
        if (!process)
                return;
        FOREACH(workload, process->workloads) {
                const WorkloadMemory *memory = memory_of_workload(context->memory, (*workload)->serial);

                if (memory && !memory->pages.moving)
                        plan_commit_pages_ended(context->memory, memory->serial,
                                                &(PageMoveResult){ .error = -ECANCELED },
                                                kernel_now(context->inputs->host.kernel));
        }
}

static int tell_of_return(const JobContext *context, uint64_t bytes) {
        const TrialRecord *trial = &context->inputs->undo.trial;
        char message[200];

        FORMAT(message, "moved %s of its memory back to the nodes that it was on before the trial.",
               FORMAT_BYTES(bytes));
        return history_add(context->history,
                           &(Placement){ .kind = SUBJECT_SERVICE,
                                         .subject = trial->name,
                                         .rule = trial->name,
                                         .units = trial_unit(trial),
                                         .action = ACTION_MOVE_PAGES,
                                         .cause = CAUSE_TRIAL,
                                         .count = bytes,
                                         .message = message },
                           NULL);
}

static int finish_return(Job *job, void *userdata) {
        ShareKeeper *keeper = userdata;
        const JobContext *context = keeper->context;
        ShareJob *own = (ShareJob *) job;

        if (own->transfer.moved_bytes >= PAGES_WORTH_MOVING) {
                FOREACH(entry, own->entries)
                        forget_places(context, entry->process.pid);
                inputs_mark(context->inputs, STALE_MEASUREMENTS);
        }
        context->history->pages_moved += own->transfer.moved_bytes / (uint64_t) getpagesize();
        conclude(keeper, own);
        return own->transfer.moved_bytes >= PAGES_WORTH_MOVING && context->inputs->undo.trial.name
                       ? tell_of_return(context, own->transfer.moved_bytes)
                       : 0;
}

static void free_job(Job *job) {
        ShareJob *own = (ShareJob *) job;

        FOREACH(entry, own->entries)
                page_shares_done(&entry->shares);
        vector_done(&own->entries);
        policies_done(&own->transfer.ours);
        free(own);
}

static const JobType reading_job = { run_reading, finish_reading, free_job };
static const JobType return_job = { run_return, finish_return, free_job };

static int add_policies(const JobContext *context, pid_t pid, Policies *policies) {
        const Process *process = process_table_find(&context->inputs->workloads.table, pid);

        if (!process)
                return 0;
        FOREACH(workload, process->workloads) {
                const WorkloadMemory *memory = memory_of_workload(context->memory, (*workload)->serial);

                if (memory && policies_add_all(policies, &memory->pages.policies) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int describe_job(const JobContext *context, ShareJob *job, bool returns) {
        const Topology *topology = &context->inputs->host.topology;
        const TrialRecord *trial = &context->inputs->undo.trial;

        /* No rule takes pages from a node without CPUs. */
        job->nodes = set_and(topology->memory_nodes, topology_nodes_of_cpus(topology, topology->online));
        job->mappings_max = MIN(MAPPINGS_MAX / MAX(trial->processes.n, 1), MAPPINGS_PER_PROCESS_MAX);
        job->transfer.cancelled = &job->job.cancelled;
        if (set_count(job->nodes) < 2)
                return 0;

        FOREACH(process, trial->processes) {
                Entry *entry;
                int r;

                if (process->has_shares != returns)
                        continue;
                entry = vector_push(&job->entries);
                if (!entry)
                        return -ENOMEM;
                entry->process = (ProcessIdentity){ process->pid, process->start };
                r = returns ? page_shares_copy(&entry->shares, &process->shares)
                            : add_policies(context, process->pid, &job->transfer.ours);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int start(ShareKeeper *keeper, const JobType *type) {
        ShareJob *job = calloc(1, sizeof(ShareJob));
        int r;

        assert(!keeper->current);

        if (!job)
                return -ENOMEM;
        r = describe_job(keeper->context, job, type == &return_job);
        if (r >= 0)
                r = job_start(keeper->context->queue, &job->job, type, keeper);
        if (r < 0) {
                free_job(&job->job);
                return r;
        }
        keeper->current = &job->job;
        return 0;
}

int share_keeper_read(ShareKeeper *keeper) {
        return start(keeper, &reading_job);
}

int share_keeper_return(ShareKeeper *keeper) {
        return start(keeper, &return_job);
}

void share_keeper_cancel(ShareKeeper *keeper) {
        if (keeper->current)
                keeper->current->cancelled = true;
}

uint64_t share_keeper_steps(const ShareKeeper *keeper) {
        return keeper->current ? ((const ShareJob *) keeper->current)->transfer.steps : 0;
}
