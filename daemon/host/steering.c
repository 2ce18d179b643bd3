/* SPDX-License-Identifier: MIT */
#include "host/steering.h"
#include "base/text.h"
#include "host/netdev.h"

void link_steering_done(LinkSteering *steering) {
        vector_done(&steering->threads);
}

static int compare_threads(const void *a, const void *b) {
        return COMPARE(((const NapiThread *) a)->id, ((const NapiThread *) b)->id);
}

static int find_threads(const Root *root, const Link *link, LinkSteering *steering) {
        _cleanup_(pids_done) Pids pids = {};
        char prefix[32];
        int r = processes_list(root, &pids);

        if (r < 0)
                return r;
        FORMAT(prefix, "napi/%s-", link->name);
        FOREACH(pid, pids) {
                uint64_t id;
                Stat stat;

                if (process_read(root, *pid, &stat) >= 0 && stat.kernel &&
                    parse_unsigned(startswith(stat.name, prefix) ?: "", UINT32_MAX, &id) >= 0 &&
                    vector_append(&steering->threads, ((NapiThread){ *pid, stat.start, id, -1 })) < 0)
                        return -ENOMEM;
        }
        vector_sort(&steering->threads, compare_threads);
        return 0;
}

/* Drivers register their NAPI instances in queue order, and ids count up; those that only transmit
 * have id 0. That is trusted only if there is exactly one for each receiving vector. */
static void match_by_order(const Link *link, LinkSteering *steering) {
        size_t n_vectors = 0, n_threads = 0;
        int queue = 0;

        FOREACH(irq, link->device->irqs)
                n_vectors += (*irq)->queue >= 0 && (*irq)->direction != DIRECTION_TX;
        FOREACH(thread, steering->threads)
                n_threads += thread->id != 0;
        if (n_threads == n_vectors)
                FOREACH(thread, steering->threads)
                        if (thread->id != 0)
                                thread->queue = queue++;
}

int link_steering_read(const Host *host, const Link *link, bool with_classes, LinkSteering *ret) {
        _cleanup_(queue_map_done) QueueMap map = {};
        _cleanup_(netdev_done) Netdev netdev = {};
        const Root *root = &host->root;
        char class[16];
        int r;

        for (unsigned queue = 0; with_classes && queue < link->n_tx && !ret->traffic_classes; queue++)
                ret->traffic_classes =
                        root_read_value(root, class, sizeof(class), "sys/class/net/%s/queues/tx-%u/traffic_class",
                                        link->name, queue) > 0 &&
                        !streq(class, "0");

        if (root_read_number(root, 0, "sys/class/net/%s/threaded", link->name) <= 0)
                return 0;
        r = find_threads(root, link, ret);
        if (r < 0)
                return r;
        match_by_order(link, ret);

        if (root->live &&
            (netdev_open(&netdev) == -ENOMEM || netdev_read_queues(&netdev, link->index, &map) == -ENOMEM))
                return -ENOMEM;
        FOREACH(entry, map)
                FOREACH(thread, ret->threads)
                        if (thread->pid == entry->thread)
                                thread->queue = (int) entry->queue;
        return 0;
}
