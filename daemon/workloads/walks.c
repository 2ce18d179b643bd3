/* SPDX-License-Identifier: MIT */
#include "workloads/walks.h"

static int compare_pid(const void *pid, const void *walk) {
        return COMPARE(*(const pid_t *) pid, (*(Walk *const *) walk)->process.pid);
}

static void walk_free(Walk *walk) {
        memory_usage_done(&walk->usage);
        free(walk);
}

const MemoryUsage *walks_find(const Walks *walks, ProcessIdentity process, usec_t time) {
        Walk *const *walk = vector_find(walks, &process.pid, compare_pid);

        if (!walk || (*walk)->process.start != process.start || time >= (*walk)->usage.outdated_until)
                return NULL;
        return &(*walk)->usage;
}

int walks_note(Walks *walks, ProcessIdentity process, MemoryUsage *usage, usec_t time) {
        _cleanup_free_ Walk *walk = malloc(sizeof(Walk));
        Walk **slot;

        if (!walk)
                return -ENOMEM;
        walks_forget(walks, process.pid);
        slot = vector_insert(walks, vector_bound(walks, &process.pid, compare_pid));
        if (!slot)
                return -ENOMEM;

        *walk = (Walk){ process, TAKE_STRUCT(*usage) };
        walk->usage.outdated_until = time + walk->usage.cost * REST_PER_WALK;
        *slot = TAKE_PTR(walk);
        return 0;
}

void walks_forget(Walks *walks, pid_t pid) {
        Walk **walk = vector_find(walks, &pid, compare_pid);

        if (!walk)
                return;
        walk_free(*walk);
        vector_remove(walks, walk - walks->items);
}

void walks_expire(Walks *walks, usec_t time) {
        size_t kept = 0;

        FOREACH(walk, *walks)
                if (time < (*walk)->usage.outdated_until)
                        walks->items[kept++] = *walk;
                else
                        walk_free(*walk);
        walks->n = kept;
}

void walks_done(Walks *walks) {
        FOREACH(walk, *walks)
                walk_free(*walk);
        vector_done(walks);
}
