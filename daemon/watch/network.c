/* SPDX-License-Identifier: MIT */
/* Hears of links and routes from rtnetlink, and of channels from ethtool's monitor. */

#include <linux/ethtool_netlink.h>
#include <linux/rtnetlink.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "watch/sources.h"

/* Every ethtool message starts with the same nested header. */
#define ETHTOOL_HEADER 1

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)

static void link_changed(Watch *watch, int index) {
        const Link *link = inventory_link_by_index(&watch->inputs->host.inventory, index);

        if (link)
                watch->on_stale(watch->userdata, STALE_DEVICES, link->device->id);
        else
                watch_selectors_stale(watch);
}

/* Containers and virtual machines bring these by the hundred, and no selector leads through one to a device. */
static bool is_dead_end(struct nlmsghdr *message) {
        struct nlattr *info = nlmsg_find_attr(message, sizeof(struct ifinfomsg), IFLA_LINKINFO);
        struct nlattr *kind = info ? nla_find(nla_data(info), nla_len(info), IFLA_INFO_KIND) : NULL;

        return kind && (nla_strcmp(kind, "veth") == 0 || nla_strcmp(kind, "tun") == 0);
}

static void handle_rtnetlink(Watch *watch, char *datagram, size_t size) {
        int left = (int) size;

        for (struct nlmsghdr *message = (void *) datagram; nlmsg_ok(message, left);
             message = nlmsg_next(message, &left))
                if ((message->nlmsg_type != RTM_NEWLINK && message->nlmsg_type != RTM_DELLINK) ||
                    !nlmsg_valid_hdr(message, sizeof(struct ifinfomsg)))
                        watch_selectors_stale(watch);
                else if (!is_dead_end(message))
                        link_changed(watch, ((struct ifinfomsg *) nlmsg_data(message))->ifi_index);
}

int watch_links(Watch *watch) {
        watch->links = (Listener){ watch, .handle = handle_rtnetlink, .lost = STALE_DEVICES };
        return listener_open(&watch->links, NETLINK_ROUTE, RTNLGRP_LINK);
}

/* A router's table changes all the time, so listen only for a rule that has an ip: selector. */
int watch_routes(Watch *watch, bool on) {
        int r;

        if (!watch->links.source || watch->routes == on)
                return 0;
        watch->routes = on;
        r = listener_join(&watch->links, RTNLGRP_IPV4_ROUTE, on);
        if (r < 0)
                return r;
        return listener_join(&watch->links, RTNLGRP_IPV6_ROUTE, on);
}

static void handle_ethtool(Watch *watch, char *datagram, size_t size) {
        int left = (int) size;

        for (struct nlmsghdr *message = (void *) datagram; nlmsg_ok(message, left);
             message = nlmsg_next(message, &left)) {
                struct nlattr *header = nlmsg_find_attr(message, GENL_HDRLEN, ETHTOOL_HEADER);
                struct nlattr *index =
                        header ? nla_find(nla_data(header), nla_len(header), ETHTOOL_A_HEADER_DEV_INDEX) : NULL;

                if (index && inventory_link_by_index(&watch->inputs->host.inventory, (int) nla_get_u32(index)))
                        link_changed(watch, (int) nla_get_u32(index));
        }
}

int watch_ethtool(Watch *watch) {
        _cleanup_(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();
        int group = socket && genl_connect(socket) >= 0
                            ? genl_ctrl_resolve_grp(socket, ETHTOOL_GENL_NAME, ETHTOOL_MCGRP_MONITOR_NAME)
                            : -1;

        watch->ethtool = (Listener){ watch, .handle = handle_ethtool, .lost = STALE_DEVICES };
        return group < 0 ? -EOPNOTSUPP : listener_open(&watch->ethtool, NETLINK_GENERIC, group);
}
