/* SPDX-License-Identifier: MIT */
/* Hears other people's writes to /proc/irq/N, by inotify. The kernel forgets a watch on procfs when it drops
 * its caches, unless the folder is held open, so each interrupt costs a descriptor. A driver's changes, and
 * writes through another mount of procfs, make no sound, and are left to the periodic check. */

#include <sys/inotify.h>
#include <sys/resource.h>

#include "kernel/irq.h"
#include "watch/sources.h"

#define WATCHED_MAX 4096

static int compare_watch(const void *a, const void *b) {
        return COMPARE(((const WatchedIrq *) a)->watch, ((const WatchedIrq *) b)->watch);
}

static void take_event(Watch *watch, const struct inotify_event *event) {
        const WatchedIrq *irq = vector_find(&watch->irqs, &(WatchedIrq){ .watch = event->wd }, compare_watch);

        if (event->mask & IN_Q_OVERFLOW)
                watch->on_stale(watch->userdata, STALE_DEVICES, NULL);
        else if (irq && event->len > 0 && startswith(event->name, "smp_affinity")) {
                inputs_note_irq(watch->inputs, irq->number);
                watch->on_stale(watch->userdata, STALE_AFFINITIES, NULL);
        }
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        _Alignas(struct inotify_event) char buffer[16384];
        ssize_t size = read(fd, buffer, sizeof(buffer));

        for (ssize_t at = 0; at < size;) {
                const struct inotify_event *event = (const struct inotify_event *) (buffer + at);

                take_event(userdata, event);
                at += (ssize_t) (sizeof(*event) + event->len);
        }
        return 0;
}

int watch_affinities(Watch *watch) {
        _cleanup_close_ int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        int r = fd < 0 ? negative_errno()
                       : sd_event_add_io(watch->event, &watch->affinities, fd, EPOLLIN, on_readable, watch);

        if (r < 0)
                return r;
        fd = -1;
        return sd_event_source_set_io_fd_own(watch->affinities, true);
}

static bool is_worth_watching(const Irq *irq) {
        return irq_mobility(irq) == MOBILITY_MOVABLE && irq->role != IRQ_UNUSED;
}

/* Marks those that stay in `watched`, which is like the inventory. */
static void drop_outdated(Watch *watch, int inotify, bool *watched) {
        const Inventory *inventory = &watch->inputs->host.inventory;
        size_t kept = 0;

        FOREACH(known, watch->irqs) {
                const Irq *irq = inventory_irq(inventory, known->number);

                if (irq && is_worth_watching(irq) && inputs_irq_record(watch->inputs, irq)->serial == known->serial) {
                        watched[irq - inventory->irqs.items] = true;
                        watch->irqs.items[kept++] = *known;
                        continue;
                }
                (void) inotify_rm_watch(inotify, known->watch);
                close(known->folder);
        }
        watch->irqs.n = kept;
}

static int add_watch(Watch *watch, int inotify, const Irq *irq) {
        WatchedIrq added = { .number = irq->number, .serial = inputs_irq_record(watch->inputs, irq)->serial };
        int r = kernel_watch_irq(watch->inputs->host.kernel, inotify, irq->number, &added.folder);

        if (r < 0)
                return r;
        added.watch = r;
        r = vector_append(&watch->irqs, added);
        if (r < 0) {
                (void) inotify_rm_watch(inotify, added.watch);
                close(added.folder);
        }
        return r;
}

/* Half of the descriptors are left for everything else. */
static size_t most_watched(void) {
        struct rlimit limit = {};

        (void) getrlimit(RLIMIT_NOFILE, &limit);
        return MIN(limit.rlim_cur / 2, WATCHED_MAX);
}

void watch_follow_irqs(Watch *watch) {
        const Host *host = &watch->inputs->host;
        _cleanup_free_ bool *watched = calloc(host->inventory.irqs.n + 1, sizeof(bool));
        size_t most = most_watched();
        int inotify, r = 0;

        if (!watch->affinities || !watched)
                return;
        inotify = sd_event_source_get_io_fd(watch->affinities);
        drop_outdated(watch, inotify, watched);

        /* Where there is no room for all, those that have ever fired come first. */
        for (int fired = true; fired >= false; fired--)
                FOREACH(irq, host->inventory.irqs)
                        if (watch->irqs.n < most && (r >= 0 || r == -ENOENT) &&
                            !watched[irq - host->inventory.irqs.items] && is_worth_watching(irq) &&
                            (load_of_irq(&host->load, irq->number).count > 0) == fired)
                                r = add_watch(watch, inotify, irq);
        vector_sort(&watch->irqs, compare_watch);
}

void watch_affinities_done(Watch *watch) {
        watch->affinities = sd_event_source_disable_unref(watch->affinities);
        FOREACH(irq, watch->irqs)
                close(irq->folder);
        vector_done(&watch->irqs);
}
