/* SPDX-License-Identifier: MIT */
/* Moves the pages that the plan names, in a job. */

#include "base/log.h"
#include "jobs/workers.h"
#include "kernel/pages.h"
#include "plan/pages.h"

/* A move that makes no step for this long is left to itself, and the next one goes ahead. */
#define STUCK_AFTER (10 * USEC_PER_SEC)
#define STUCK_MAX 16
/* After this much, the nodes' free memory is looked at again. */
#define BYTES_PER_PLAN (256 * MIB)

typedef struct MoveJob {
        Job job;
        uint64_t serial, bytes;
        VECTOR(ProcessIdentity) processes;
        PageTransfer transfer;
        usec_t patience; /* between two steps */
        int error;
} MoveJob;

static void run(Job *job) {
        MoveJob *own = (MoveJob *) job;

        FOREACH(process, own->processes) {
                int r = process_move_pages(job->kernel, process->pid, process->start, &own->transfer);

                if (r < 0)
                        own->error = r;
                if (r == -ENOMEM || r == -ECANCELED)
                        break;
        }
}

static void tell(const JobContext *context, const MoveJob *job, const PageMoveResult *result) {
        const Workload *workload = workloads_find(&context->inputs->workloads, job->serial);
        const WorkloadMemory *memory = memory_of_workload(context->memory, job->serial);

        if (!workload || !memory)
                return;
        if (result->error < 0 && result->error != -ECANCELED && memory->pages.error >= 0)
                log_warning_errno(result->error, "%s: its pages could not all be moved", WORKLOAD_TITLE(workload));
        if (result->moved_bytes >= PAGES_WORTH_MOVING)
                (void) history_add_pages(context->history, context->inputs, workload, result->moved_bytes,
                                         job->transfer.sources, job->transfer.nodes);
}

static void conclude(PageMover *mover, int error) {
        const JobContext *context = mover->context;
        const MoveJob *job = (MoveJob *) TAKE_PTR(mover->current);
        PageMoveResult result = { job->transfer.moved_bytes, job->job.cancelled ? -ECANCELED : error };

        tell(context, job, &result);
        /* A move ends with a look at what it has achieved, or every later decision would go by the old places. */
        if (result.moved_bytes >= PAGES_WORTH_MOVING)
                FOREACH(process, job->processes)
                        walks_forget(context->walks, process->pid);
        context->history->pages_moved += result.moved_bytes / (uint64_t) getpagesize();
        plan_commit_pages_ended(context->memory, job->serial, &result, kernel_now(job->job.kernel));
        inputs_mark(context->inputs, STALE_MEASUREMENTS);
}

static int start_next(PageMover *mover);

static int finish(Job *job, void *userdata) {
        PageMover *mover = userdata;

        if (job == mover->current)
                conclude(mover, ((MoveJob *) job)->error);
        jobs_remove(&mover->stuck, job);
        inputs_mark(mover->context->inputs, STALE_PLAN);
        return start_next(mover);
}

static void free_job(Job *job) {
        MoveJob *own = (MoveJob *) job;

        vector_done(&own->processes);
        policies_done(&own->transfer.ours);
        free(own);
}

static const JobType move_job = { run, finish, free_job };

static int describe_move(MoveJob *job, const PageMove *move, const PlanMemory *memory) {
        const ServicePlan *service = move->service;

        job->serial = service->workload->serial;
        job->bytes = move->bytes;
        /* The walk with which each process begins is one step, however long it takes. */
        job->patience = STUCK_AFTER + 2 * service->workload->usage.cost;
        job->transfer = (PageTransfer){
                .sources = unpack(service->page_sources),
                .nodes = unpack(service->page_nodes),
                .cancelled = &job->job.cancelled,
        };
        FOREACH(process, move->processes)
                if (vector_append(&job->processes, ((ProcessIdentity){ (*process)->pid, (*process)->start })) < 0)
                        return -ENOMEM;
        return policies_add_all(&job->transfer.ours, &memory_of_workload(memory, job->serial)->pages.policies);
}

static int start(PageMover *mover, const PageMove *move) {
        MoveJob *job = calloc(1, sizeof(MoveJob));
        int r;

        if (!job)
                return -ENOMEM;
        r = describe_move(job, move, mover->context->memory);
        if (r >= 0)
                r = job_start(mover->context->queue, &job->job, &move_job, mover);
        if (r < 0) {
                free_job(&job->job);
                return r;
        }

        mover->current = &job->job;
        mover->bytes_started += move->bytes;
        mover->steps_seen = 0;
        mover->progressed_at = job->job.started;
        plan_commit_pages_started(mover->context->memory, move);
        return 0;
}

static bool is_stuck(const PageMover *mover, const PageMove *move) {
        FOREACH(job, mover->stuck)
                if (((MoveJob *) *job)->serial == move->service->workload->serial)
                        return true;
        return false;
}

static bool is_wanted(const MoveJob *job, const Plan *plan) {
        FOREACH(move, plan->page_moves)
                if (move->service->workload->serial == job->serial &&
                    packed_is(move->service->page_nodes, &job->transfer.nodes) &&
                    packed_is(move->service->page_sources, &job->transfer.sources))
                        return true;
        return false;
}

static int start_next(PageMover *mover) {
        const Plan *plan = mover->plan;

        if (!plan || mover->current || mover->stuck.n >= STUCK_MAX || mover->bytes_started >= BYTES_PER_PLAN)
                return 0;
        while (mover->next_move < plan->page_moves.n) {
                const PageMove *move = &plan->page_moves.items[mover->next_move++];

                /* One that was under way when the plan was made has ended by now. */
                if (!move->under_way && !is_stuck(mover, move))
                        return start(mover, move);
        }
        return 0;
}

int page_mover_follow(PageMover *mover, const Plan *plan) {
        if (mover->current && !is_wanted((MoveJob *) mover->current, plan))
                mover->current->cancelled = true;

        mover->plan = plan->writes & WRITES_PAGES ? plan : NULL;
        mover->next_move = 0;
        mover->bytes_started = mover->current ? ((MoveJob *) mover->current)->bytes : 0;
        return start_next(mover);
}

void page_mover_forget_plan(PageMover *mover) {
        mover->plan = NULL;
}

void page_mover_tend(PageMover *mover) {
        Job *job = mover->current;
        uint64_t steps;

        if (!job)
                return;
        steps = ((MoveJob *) job)->transfer.steps;
        if (steps != mover->steps_seen) {
                mover->steps_seen = steps;
                mover->progressed_at = kernel_now(job->kernel);
        }
        if (kernel_now(job->kernel) < page_mover_deadline(mover) || vector_append(&mover->stuck, job) < 0)
                return;

        conclude(mover, -EBUSY);
        job->cancelled = true;
}

usec_t page_mover_deadline(const PageMover *mover) {
        return mover->current ? mover->progressed_at + ((MoveJob *) mover->current)->patience : 0;
}

uint64_t page_mover_progress(const PageMover *mover, uint64_t *ret_bytes) {
        const MoveJob *job = (MoveJob *) mover->current;

        *ret_bytes = job ? job->transfer.moved_bytes : 0;
        return job ? job->serial : 0;
}
