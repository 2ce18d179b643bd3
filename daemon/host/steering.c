/* SPDX-License-Identifier: MIT */
#include "host/steering.h"
#include "base/text.h"
#include "kernel/network.h"

void link_steering_done(LinkSteering *steering) {
        vector_done(&steering->threads);
}

static int compare_threads(const void *a, const void *b) {
        return COMPARE(((const NapiThread *) a)->id, ((const NapiThread *) b)->id);
}

static int find_threads(const Kernel *kernel, const Link *link, LinkSteering *steering) {
        _cleanup_(pids_done) Pids pids = {};
        char prefix[32];
        int r = processes_list(kernel, &pids);

        if (r < 0)
                return r;
        FORMAT(prefix, "napi/%s-", link->name);
        FOREACH(pid, pids) {
                uint64_t id;
                ProcessStat stat;

                r = process_read(kernel, *pid, &stat);
                if (r < 0)
                        return r;
                if (r == FACT_FOUND && stat.kernel &&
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

static int read_traffic_classes(const Kernel *kernel, const Link *link, LinkSteering *steering) {
        for (unsigned queue = 0; queue < link->n_tx && !steering->traffic_classes; queue++) {
                char attribute[64], class[16];
                int r = netdev_read_attribute(kernel, link->name,
                                              FORMAT(attribute, "queues/tx-%u/traffic_class", queue), class,
                                              sizeof(class));

                if (r < 0)
                        return r;
                steering->traffic_classes = !isempty(class) && !streq(class, "0");
        }
        return 0;
}

int link_steering_read(const Host *host, const Link *link, bool with_classes, LinkSteering *ret) {
        _cleanup_(queue_map_done) QueueMap map = {};
        const Kernel *kernel = host->kernel;
        char threaded[16];
        int r;

        r = with_classes ? read_traffic_classes(kernel, link, ret) : 0;
        if (r < 0)
                return r;
        r = netdev_read_attribute(kernel, link->name, "threaded", threaded, sizeof(threaded));
        if (r < 0)
                return r;
        if (strtol(threaded, NULL, 10) <= 0)
                return 0;
        r = find_threads(kernel, link, ret);
        if (r < 0)
                return r;
        match_by_order(link, ret);

        r = netdev_read_queues(kernel, link->index, &map);
        if (r < 0)
                return r;
        FOREACH(entry, map)
                FOREACH(thread, ret->threads)
                        if (thread->pid == entry->thread)
                                thread->queue = (int) entry->queue;
        return 0;
}
