/* SPDX-License-Identifier: MIT */
/* When to look at a service's memory, and when to move it. Both run on workers. */

#include "base/log.h"
#include "kernel/pages.h"
#include "manager.h"

/* So that a flapping link does not shuttle pages. */
#define SETTLING_TIME (10 * USEC_PER_SEC)
#define RETRY_AFTER USEC_PER_MINUTE
#define ATTEMPTS_MAX 3
#define WORTH_MOVING MIB
#define SURVEY_FRESH_FOR (3 * USEC_PER_SEC)
#define FIGURES_GOOD_FOR (30 * USEC_PER_SEC)

/* An instance may go while a worker has its job, so the job finds it again by name. */
typedef struct Job {
        Manager *manager;
        char *rule, *key;
        bool registered;
        Pids pids;
        VECTOR(uint64_t) starts;
        MemoryUsage survey;
        PageTransfer move;
        uint64_t counted; /* of `move.moved_bytes`, toward the daemon's total */
        int result;
} Job;

static void job_free(Job *job) {
        free(job->rule);
        free(job->key);
        pids_done(&job->pids);
        vector_done(&job->starts);
        memory_usage_done(&job->survey);
        free(job);
}

DEFINE_CLEANUP(Job *, job_free)

static Instance *job_instance(const Job *job) {
        FOREACH(service, job->manager->world.roster.services)
                if (streq(service->rule->name, job->rule) && (service->rule->registered) == job->registered)
                        FOREACH(instance, service->instances)
                                if (streq((*instance)->key, job->key))
                                        return *instance;
        return NULL;
}

static Job *job_new(Manager *manager, const Instance *instance) {
        _cleanup_(job_freep) Job *job = calloc(1, sizeof(Job));

        if (!job || replace_string(&job->rule, instance->rule->name) < 0 ||
            replace_string(&job->key, instance->key) < 0)
                return NULL;
        job->manager = manager;
        job->registered = instance->rule->registered;
        return TAKE_PTR(job);
}

static void run_survey(void *userdata) {
        Job *job = userdata;

        FOREACH(pid, job->pids)
                if (job->manager->surveyor.cancelled ||
                    memory_usage_add_process(&job->survey, job->manager->world.host.kernel, *pid) < 0)
                        break;
}

static void finish_survey(void *userdata) {
        _cleanup_(job_freep) Job *job = userdata;
        Instance *instance = job_instance(job);

        if (instance) {
                memory_usage_done(&instance->survey);
                instance->survey = TAKE_STRUCT(job->survey);
                instance->surveyed_at = now();
        }
        manager_schedule_pass(job->manager);
}

static int start_survey(Manager *manager, const Instance *instance) {
        _cleanup_(job_freep) Job *job = NULL;
        int r;

        if (manager->surveyor.job || instance->members.n == 0)
                return 0;
        job = job_new(manager, instance);
        r = job ? instance_list_pids(instance, &job->pids)
                            ?: worker_start(&manager->surveyor, manager->event, run_survey, finish_survey, job)
                : -ENOMEM;
        if (r >= 0)
                job = NULL;
        return r;
}

static void run_move(void *userdata) {
        Job *job = userdata;

        for (size_t i = 0; i < job->pids.n && job->result != -ENOMEM && job->result != -ECANCELED; i++)
                job->result = process_move_pages(job->manager->world.host.kernel, job->pids.items[i],
                                                 job->starts.items[i], &job->move)
                                      ?: job->result;
}

static Instance *count_progress(Job *job) {
        Instance *instance = job_instance(job);
        uint64_t moved = job->move.moved_bytes;

        job->manager->world.state.history.pages_moved += (moved - job->counted) / (uint64_t) getpagesize();
        job->counted = moved;
        if (instance)
                instance->migration.moved = moved;
        return instance;
}

static void finish_move(void *userdata) {
        _cleanup_(job_freep) Job *job = userdata;
        Instance *instance = count_progress(job);

        manager_schedule_pass(job->manager);
        if (!instance)
                return;

        Migration *migration = &instance->migration;
        migration->moving = false;
        instance->surveyed_at = 0;
        if (job->result == -ECANCELED)
                return;

        if (job->result < 0 && migration->error >= 0)
                log_warning_errno(job->result, "%s: its pages could not all be moved", INSTANCE_TITLE(instance));
        else if (migration->moved >= WORTH_MOVING)
                log_info("%s: moved %s of its memory to node %s.", INSTANCE_TITLE(instance),
                         FORMAT_BYTES(migration->moved), SET_LIST(job->move.nodes));
        migration->error = job->result;
        /* Pages that were busy may move at a second try. Those shared since a fork never will. */
        if (job->result < 0)
                migration->due = now() + RETRY_AFTER;
        else
                migration->due = migration->moved >= WORTH_MOVING && ++migration->attempts < ATTEMPTS_MAX ? now() : 0;
}

/* A process whose threads have all pinned themselves elsewhere keeps its pages there. */
static bool follows_rule(const Member *member, const ServicePlan *service) {
        FOREACH(task, member->tasks)
                if (task_instance(member, task) == service->instance &&
                    set_within(unpack(task->affinity), unpack(service->choice.cpus)))
                        return true;
        return false;
}

static int start_move(Manager *manager, const ServicePlan *service) {
        _cleanup_(job_freep) Job *job = job_new(manager, service->instance);
        Migration *migration = &service->instance->migration;
        int r = job ? 0 : -ENOMEM;

        FOREACH(member, service->instance->members)
                if (follows_rule(*member, service)) {
                        r = r ?: vector_append(&job->pids, (*member)->stat.id);
                        r = r ?: vector_append(&job->starts, (*member)->stat.start);
                }
        if (r < 0)
                return r;

        job->move = (PageTransfer){ unpack(service->page_nodes), &manager->mover.cancelled, .started = now() };
        r = worker_start(&manager->mover, manager->event, run_move, finish_move, job);
        if (r < 0)
                return r;
        job = NULL;
        migration->moving = true;
        migration->moved = 0;
        migration->total = service->pages_to_move;
        return 0;
}

static bool lacks_room(const ServicePlan *service) {
        FOREACH(warning, service->warnings)
                if (streq(warning->code, "memory-fit"))
                        return true;
        return false;
}

static int advance(Manager *manager, const ServicePlan *service, const PackedSet *nodes, usec_t time) {
        Migration *migration = &service->instance->migration;

        if (!packed_equal(migration->nodes, nodes)) {
                migration->due = nodes ? time + SETTLING_TIME : 0;
                migration->attempts = migration->error = 0;
                if (packed_copy(&migration->nodes, nodes) < 0)
                        return -ENOMEM;
        }
        if (migration->due == 0 || migration->moving)
                return 0;
        if (time >= migration->due && service->instance->survey_age > SURVEY_FRESH_FOR)
                return manager->mover.job ? 0 : start_survey(manager, service->instance);
        if (time >= migration->due && service->pages_to_move >= WORTH_MOVING)
                return manager->mover.job ? 0 : start_move(manager, service);

        if (time >= migration->due)
                migration->due = lacks_room(service) ? time + RETRY_AFTER : 0;
        if (migration->due > 0)
                manager_wake_at(manager, migration->due);
        return 0;
}

int migration_advance(Manager *manager, const Plan *plan, usec_t time) {
        bool may_move = manager_is_acting(manager) && kernel_is_live(manager->world.host.kernel) &&
                        !manager->options.oneshot,
             still_wanted = false;
        const Job *running = manager->mover.job;
        int r = 0;

        FOREACH(service, plan->services)
                if (service->wants_survey)
                        r = r ?: start_survey(manager, service->instance);
        FOREACH(service, plan->services) {
                const PackedSet *nodes = may_move ? service->page_nodes : NULL;

                still_wanted |= running && service->instance->migration.moving && nodes &&
                                packed_is(nodes, &running->move.nodes);
                r = r ?: advance(manager, service, nodes, time);
        }
        if (running && !still_wanted)
                manager->mover.cancelled = true;
        return r;
}

void migration_update_figures(Manager *manager, usec_t time) {
        if (manager->mover.job)
                (void) count_progress(manager->mover.job);

        /* A whole cgroup's figures come cheaply from the kernel's own totals. */
        FOREACH(service, manager->world.roster.services)
                FOREACH(slot, service->instances) {
                        const Instance *instance = *slot;

                        if (instance->cgroup &&
                            (instance->surveyed_at == 0 || time > instance->surveyed_at + FIGURES_GOOD_FOR) &&
                            !(instance->whole && kernel_exists(manager->world.host.kernel,
                                                               "sys/fs/cgroup%s/memory.numa_stat", instance->cgroup)))
                                (void) start_survey(manager, instance);
                }
}
