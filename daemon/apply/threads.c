/* SPDX-License-Identifier: MIT */
#include "apply/parts.h"
#include "base/log.h"

/* Below this, a process's pages are not worth a second look. */
#define RESIDENT_WORTH_MOVING (4 * MIB)

static int ensure_claim(World *world, Member *member, Set original) {
        const Topology *topology = &world->host.topology;
        Members *members = &world->state.members;
        const char *cgroup = NULL;

        if (member->claim)
                return 0;
        FOREACH(instance, member->instances)
                if ((*instance)->whole)
                        cgroup = (*instance)->cgroup;

        /* The kernel hides offline CPUs, which a thread that could run anywhere would have had too. */
        if (set_within(world->roster.unpinned, original))
                original = set_or(original, set_minus(topology->possible, topology->online));
        member->claim =
                (cgroup ? members_find_claim(members, cgroup) : NULL) ?: members_add_claim(members, cgroup, original);
        world->state.changed = true;
        return member->claim ? 0 : -ENOMEM;
}

static int claim_mask(World *world, Claim *claim, const PackedSet *mask) {
        if (claim_has(claim, mask))
                return 0;
        world->state.changed = true;
        return claim_add(claim, mask);
}

static int note_original(World *world, const ThreadMove *move) {
        Task *task = move->task;
        int r = ensure_claim(world, move->member,
                             task->ownership == TASK_OURS ? world->roster.unpinned : unpack(task->affinity))
                        ?: claim_mask(world, move->member->claim, move->cpus);

        if (r < 0 || task->ownership == TASK_OURS)
                return r;
        world->state.changed |= task->pinned || task->original;
        free(TAKE_PTR(task->original));
        /* While CPUs come and go, "anywhere" reads differently from one moment to the next. */
        if (task->ownership == TASK_FREE ? set_within(unpack(task->affinity), unpack(move->member->claim->original))
                                         : packed_equal(move->member->claim->original, task->affinity))
                return 0;
        world->state.changed = true;
        return packed_copy(&task->original, task->affinity);
}

int threads_note_originals(Applier *applier) {
        World *world = applier->world;
        int r = 0;

        if (!kernel_is_live(world->host.kernel))
                return 0;
        /* A unit that started under our drop-in has our CPUs without a move. */
        FOREACH(member, world->state.members.all)
                FOREACH(task, (*member)->tasks)
                        if (task->ownership == TASK_OURS) {
                                r = r ?: ensure_claim(world, *member, world->roster.unpinned);
                                r = r ?: claim_mask(world, (*member)->claim, task->given);
                        }
        FOREACH(move, applier->plan->thread_moves)
                if (move->service)
                        r = r ?: note_original(world, move);
        return r;
}

/* The call takes a number, which nothing reserves; so look just before it. Gives -ESRCH if the
 * thread has gone, or has chosen its own CPUs since the scan. */
static int move_thread(const Kernel *kernel, const ThreadMove *move) {
        Task *task = move->task;
        pid_t pid = move->member->stat.id;
        Set cpus, wanted = unpack(move->cpus);
        ProcessStat stat;
        int r = thread_get_affinity(kernel, pid, task->tid, &cpus);

        if (r == FACT_FOUND)
                r = thread_read(kernel, pid, task->tid, &stat);
        if (r < 0)
                return r;
        if (r == FACT_ABSENT || !packed_is(task->affinity, &cpus) || stat.start != task->start)
                return -ESRCH;
        r = thread_set_affinity(kernel, pid, task->tid, &wanted);
        if (r < 0)
                return r;
        /* A cpuset may narrow what was asked for. */
        r = thread_get_affinity(kernel, pid, task->tid, &cpus);
        if (r != FACT_FOUND)
                return r ?: -ESRCH;
        r = packed_store(&task->affinity, cpus);
        if (r < 0)
                return r;

        task->pinned = false;
        if (move->service) {
                task->ownership = TASK_OURS;
                return packed_copy(&task->given, task->affinity);
        }
        task->ownership = task->original ? TASK_PINNED : TASK_FREE;
        task->pinned = task->original;
        free(TAKE_PTR(task->given));
        free(TAKE_PTR(task->original));
        return 0;
}

static int tell(const Applier *applier, const ServicePlan *service, unsigned n_moved) {
        Instance *instance = service->instance;
        bool held_back = service->state == SERVICE_REFUSED || service->state == SERVICE_CONFLICT ||
                         service->state == SERVICE_NO_ROOM || service->state == SERVICE_RESTART_NEEDED;
        char cpus[SET_TEXT_MAX], message[800], news[sizeof(instance->logged)];
        int r = 0;

        if (service->n_threads == 0 || (n_moved == 0 && !held_back))
                return 0;
        /* A new worker or thread is no new decision. */
        set_format_list(unpack(service->choice.cpus), cpus);
        if (streq(FORMAT(news, "%s %s", held_back ? service->reason.code : "placed", cpus), instance->logged))
                return 0;
        FORMAT(instance->logged, "%s", news);

        if (n_moved > 0) {
                FORMAT(message, "moved %u thread%s to %s; the service is %s.", n_moved, plural(n_moved),
                       DESCRIBE_CPUS(unpack(service->choice.cpus)), service->choice.reason.text);
                r = announce(applier, "service", INSTANCE_TITLE(instance),
                             applier->cause == CAUSE_DRIFT ? CAUSE_EVENT : applier->cause, cpus, message, "");
        }
        if (held_back)
                log_notice("%s: %s.", INSTANCE_TITLE(instance), service->reason.text);
        return r;
}

static int note_result(Applier *applier, const ThreadMove *move, int result, const Member **watched) {
        World *world = applier->world;

        if (is_shortage(result))
                return result;
        if (result < 0 && result != -ESRCH) {
                world->state.history.refused_writes += move->task->refusal != -result;
                move->task->refusal = -result;
                applier->n_failed++;
                return 0;
        }
        if (result >= 0) {
                move->task->refusal = 0;
                world->state.changed |= move->task->original || !move->service;
                world->state.history.thread_moves++;
                applier->n_threads_moved++;
                if (move->service && move->member->stat.resident >= RESIDENT_WORTH_MOVING)
                        free(TAKE_PTR(move->service->instance->migration.nodes));
        }

        /* A thread born during the move has the old CPUs, so look at the process once more. */
        if (*watched == move->member)
                return 0;
        *watched = move->member;
        return vector_append(&world->sightings, ((Sighting){ move->member->stat.id }));
}

int threads_write(Applier *applier) {
        const Plan *plan = applier->plan;
        const Kernel *kernel = applier->world->host.kernel;
        _cleanup_free_ unsigned *n_moved = calloc(plan->services.n + 1, sizeof(unsigned));
        const Member *watched = NULL;
        unsigned n_released = 0;
        char message[100];
        int r = n_moved ? 0 : -ENOMEM;

        if (!kernel_is_live(kernel))
                return 0;
        FOREACH(move, plan->thread_moves) {
                if (r < 0 || (move->service && applier->store_error < 0))
                        continue;
                /* A cpuset has narrowed this one as far as it will go. */
                if (move->service && move->task->ownership == TASK_OURS && move->service->instance->cpuset &&
                    set_equal(set_and(unpack(move->cpus), unpack(move->service->instance->cpuset)),
                              unpack(move->task->affinity)))
                        continue;

                int result = move_thread(kernel, move);
                if (result >= 0)
                        ++*(move->service ? &n_moved[move->service - plan->services.items] : &n_released);
                r = note_result(applier, move, result, &watched);
        }

        FOREACH(service, plan->services)
                r = r ?: tell(applier, service, n_moved[service - plan->services.items]);
        /* Children that leave a service's cgroup are released one by one, which is no news. */
        if (r >= 0 && n_released > 0 &&
            (applier->cause == CAUSE_RULES || applier->cause == CAUSE_REVERT || applier->cause == CAUSE_START))
                r = announce(
                        applier, "service", "services", applier->cause, "",
                        FORMAT(message, "gave %u thread%s their original CPUs back.", n_released, plural(n_released)),
                        "");
        return r;
}
