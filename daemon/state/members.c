/* SPDX-License-Identifier: MIT */
#include "state/members.h"
#include "base/text.h"

static int compare_member(const void *pid, const void *member) {
        return COMPARE(*(const pid_t *) pid, (*(Member *const *) member)->stat.id);
}

static int compare_task(const void *tid, const void *task) {
        return COMPARE(*(const pid_t *) tid, ((const Task *) task)->tid);
}

static void task_done(Task *task) {
        free(task->affinity);
        free(task->given);
        free(task->original);
}

static void member_clear(Member *member) {
        FOREACH(task, member->tasks)
                task_done(task);
        vector_done(&member->tasks);
        vector_done(&member->instances);
        strings_done(&member->lineages);
        free(member->cgroup);
        *member = (Member){};
}

void member_free(Member *member) {
        member_clear(member);
        free(member);
}

Member *members_find(const Members *members, pid_t pid) {
        Member **found = vector_find(&members->all, &pid, compare_member);

        return found ? *found : NULL;
}

Member *members_ensure(Members *members, const ProcessStat *stat) {
        Member *member = members_find(members, stat->id);

        if (!member) {
                Member **slot;

                member = calloc(1, sizeof(Member));
                slot = member ? vector_insert(&members->all, vector_bound(&members->all, &stat->id, compare_member))
                              : NULL;
                if (!slot) {
                        free(member);
                        return NULL;
                }
                *slot = member;
        } else if (member->stat.start != stat->start)
                member_clear(member);
        member->stat = *stat;
        return member;
}

Task *member_ensure_task(Member *member, pid_t tid, uint64_t start) {
        Task *task = vector_find(&member->tasks, &tid, compare_task);

        if (task && task->start == start)
                return task;
        if (task)
                task_done(task);
        else
                task = vector_insert(&member->tasks, vector_bound(&member->tasks, &tid, compare_task));
        if (task)
                *task = (Task){ .tid = tid, .start = start };
        return task;
}

static int read_task(Member *member, const Kernel *kernel, pid_t tid) {
        Task *task = vector_find(&member->tasks, &tid, compare_task);
        Set affinity;
        ProcessStat stat;
        int r = thread_read(kernel, member->stat.id, tid, &stat);

        if (r == FACT_FOUND)
                r = stat.zombie ? FACT_ABSENT : thread_get_affinity(kernel, member->stat.id, tid, &affinity);
        if (r < 0)
                return r;
        if (r == FACT_ABSENT) {
                if (task)
                        task->seen = false;
                return 0;
        }
        task = member_ensure_task(member, tid, stat.start);
        if (!task)
                return -ENOMEM;
        task->seen = true;
        task->running = stat.running;
        FORMAT(task->name, "%s", stat.name);
        return packed_is(task->affinity, &affinity) ? 0 : packed_store(&task->affinity, affinity);
}

int member_read_tasks(Member *member, const Kernel *kernel, pid_t tid) {
        _cleanup_(pids_done) Pids tids = {};
        int r;

        if (tid > 0)
                return read_task(member, kernel, tid);

        r = threads_list(kernel, member->stat.id, &tids);
        if (r < 0)
                return r;
        FOREACH(task, member->tasks)
                task->seen = vector_find(&tids, &task->tid, pid_compare);
        FOREACH(id, tids) {
                r = read_task(member, kernel, *id);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* The kernel shows a mask without the CPUs that are offline. */
static bool shows_as(const PackedSet *mask, const PackedSet *affinity, const Set *online) {
        return mask && (packed_equal(mask, affinity) ||
                        (!packed_within(mask, online) && set_equal(set_and(unpack(mask), *online), unpack(affinity))));
}

static const PackedSet *find_inherited(const Member *member, const Task *task, const Set *online,
                                       const PackedSet *inherited) {
        if (shows_as(inherited, task->affinity, online))
                return inherited;
        if (member->claim)
                FOREACH(mask, member->claim->masks)
                        if (shows_as(*mask, task->affinity, online))
                                return *mask;
        return NULL;
}

static int classify_task(const Member *member, Task *task, const Set *online, const Set *unpinned,
                         const PackedSet *inherited) {
        const PackedSet *mask;

        task->ownership = TASK_OURS;
        if (shows_as(task->given, task->affinity, online))
                return 0;
        /* All of its CPUs have just gone offline, which says nothing about whose they are. */
        if (packed_next(task->affinity, -1) < 0) {
                task->ownership = task->given ? TASK_OURS : TASK_PINNED;
                return 0;
        }
        if (set_within(*unpinned, unpack(task->affinity))) {
                task->ownership = TASK_FREE;
                task->pinned = false;
                free(TAKE_PTR(task->given));
                return 0;
        }
        if (!task->given && !task->pinned && (mask = find_inherited(member, task, online, inherited)))
                return packed_copy(&task->given, mask);
        task->ownership = TASK_PINNED;
        task->pinned = true;
        return 0;
}

int member_classify_tasks(Member *member, const Set *online, const Set *unpinned, const PackedSet *inherited) {
        size_t kept = 0;

        FOREACH(task, member->tasks)
                if (task->seen && task->affinity)
                        member->tasks.items[kept++] = *task;
                else
                        task_done(task);
        member->tasks.n = kept;

        FOREACH(task, member->tasks)
                if (classify_task(member, task, online, unpinned, inherited) < 0)
                        return -ENOMEM;
        return 0;
}

bool member_carries_ours(const Member *member) {
        FOREACH(task, member->tasks)
                if (task->ownership == TASK_OURS)
                        return true;
        return false;
}

static void claim_free(Claim *claim) {
        FOREACH(mask, claim->masks)
                free(*mask);
        vector_done(&claim->masks);
        free(claim->original);
        free(claim->cgroup);
        free(claim);
}

DEFINE_CLEANUP(Claim *, claim_free)

Claim *members_add_claim(Members *members, const char *cgroup, Set original) {
        _cleanup_(claim_freep) Claim *claim = calloc(1, sizeof(Claim));

        if (!claim || replace_string(&claim->cgroup, cgroup) < 0 || packed_store(&claim->original, original) < 0 ||
            vector_append(&members->claims, claim) < 0)
                return NULL;
        return TAKE_PTR(claim);
}

Claim *members_find_claim(const Members *members, const char *cgroup) {
        Claim *innermost = NULL;

        FOREACH(claim, members->claims)
                if ((*claim)->cgroup && cgroup_contains((*claim)->cgroup, cgroup) &&
                    (!innermost || strlen((*claim)->cgroup) > strlen(innermost->cgroup)))
                        innermost = *claim;
        return innermost;
}

bool claim_has(const Claim *claim, const PackedSet *mask) {
        FOREACH(known, claim->masks)
                if (packed_equal(*known, mask))
                        return true;
        return false;
}

int claim_add(Claim *claim, const PackedSet *mask) {
        _cleanup_free_ PackedSet *copy = NULL;

        if (packed_copy(&copy, mask) < 0 || vector_append(&claim->masks, copy) < 0)
                return -ENOMEM;
        copy = NULL;
        return 0;
}

bool members_drop_unused_claims(Members *members) {
        size_t kept = 0, before = members->claims.n;

        FOREACH(claim, members->claims)
                (*claim)->used = false;
        FOREACH(member, members->all)
                if ((*member)->claim)
                        (*member)->claim->used = true;
        FOREACH(claim, members->claims)
                if ((*claim)->used)
                        members->claims.items[kept++] = *claim;
                else
                        claim_free(*claim);
        members->claims.n = kept;
        return kept < before;
}

void members_done(Members *members) {
        FOREACH(member, members->all)
                member_free(*member);
        FOREACH(claim, members->claims)
                claim_free(*claim);
        vector_done(&members->all);
        vector_done(&members->claims);
}
