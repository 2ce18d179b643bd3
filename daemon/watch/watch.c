/* SPDX-License-Identifier: MIT */
#include <sys/socket.h>

#include "base/log.h"
#include "watch/sources.h"

#define RECEIVE_BUFFER (4 << 20)
/* So that a storm on one socket does not starve the rest of the loop. */
#define DATAGRAMS_PER_TURN 512

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Listener *listener = userdata;
        Watch *watch = listener->watch;

        for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
                _Alignas(struct nlmsghdr) char datagram[32768];
                struct sockaddr_nl sender = {};
                socklen_t length = sizeof(sender);
                ssize_t size = recvfrom(fd, datagram, sizeof(datagram) - 1, MSG_DONTWAIT | MSG_TRUNC,
                                        (struct sockaddr *) &sender, &length);

                if (size < 0 && errno != ENOBUFS)
                        break;
                if (size < 0 || (size_t) size >= sizeof(datagram)) {
                        log_debug("Netlink events were lost; reading again what they concern.");
                        watch->on_stale(watch->userdata, listener->lost, listener->lost & STALE_DEVICES ? "" : NULL);
                } else if (sender.nl_pid == 0) {
                        datagram[size] = '\0';
                        listener->handle(watch, datagram, size);
                }
        }
        return 0;
}

int listener_join(const Listener *listener, unsigned group, bool member) {
        return setsockopt(sd_event_source_get_io_fd(listener->source), SOL_NETLINK,
                          member ? NETLINK_ADD_MEMBERSHIP : NETLINK_DROP_MEMBERSHIP, &group, sizeof(group)) < 0
                       ? negative_errno()
                       : 0;
}

int listener_open(Listener *listener, int protocol, unsigned group) {
        _cleanup_close_ int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
        struct sockaddr_nl address = { .nl_family = AF_NETLINK };
        int r, size = RECEIVE_BUFFER;

        if (fd < 0 || bind(fd, (struct sockaddr *) &address, sizeof(address)) < 0)
                return negative_errno();
        if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0)
                (void) setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));

        r = sd_event_add_io(listener->watch->event, &listener->source, fd, EPOLLIN, on_readable, listener);
        if (r < 0)
                return r;
        sd_event_source_set_io_fd_own(listener->source, true);
        fd = -1;
        r = listener_join(listener, group, true);
        if (r < 0)
                listener_close(listener);
        return r;
}

void listener_close(Listener *listener) {
        listener->source = sd_event_source_disable_unref(listener->source);
}

void watch_selectors_stale(const Watch *watch) {
        if (watch->world->rules.devices.n > 0 || watch->world->roster.services.n > 0)
                watch->on_stale(watch->userdata, STALE_SELECTORS, NULL);
}

static void note_failure(int r, const char *what) {
        if (r < 0)
                log_errno(LOG_NOTICE, r, "Cannot listen for %s, so only the periodic check will notice them", what);
}

void watch_start(Watch *watch) {
        watch_irqbalance_files(watch);
        if (!kernel_is_live(watch->world->host.kernel))
                return;
        note_failure(watch_uevents(watch), "device events");
        note_failure(watch_links(watch), "link events");
        note_failure(watch_ethtool(watch), "ethtool events");
        note_failure(watch_resume(watch), "resumes from suspend");
}

static bool rule_follows_routes(const Rule *rule) {
        return rule_selector_kinds(rule) & SELECTOR_IP;
}

void watch_follow_rules(Watch *watch) {
        const World *world = watch->world;
        bool services = world->rules.services.n + world->state.registrations.n > 0, routes = false;

        if (!kernel_is_live(world->host.kernel))
                return;
        FOREACH(rule, world->rules.devices)
                routes |= rule_follows_routes(*rule);
        FOREACH(rule, world->rules.services)
                routes |= rule_follows_routes(*rule);
        FOREACH(registration, world->state.registrations)
                routes |= rule_follows_routes(registration->rule);

        note_failure(watch_routes(watch, routes), "route changes");
        note_failure(watch_processes(watch, services), "new processes");
        watch_units(watch, services);
}

void watch_done(Watch *watch) {
        (void) watch_processes(watch, false);
        listener_close(&watch->uevents);
        listener_close(&watch->links);
        listener_close(&watch->ethtool);
        sd_event_source_disable_unref(watch->resume);
        FOREACH_ARRAY(folder, watch->folders)
                sd_event_source_disable_unref(*folder);
}
