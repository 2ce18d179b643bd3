/* SPDX-License-Identifier: MIT */
/* The `netdev` netlink family. */

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "kernel/live.h"

/* From linux/netdev.h, which is newer than our oldest target. */
enum {
        COMMAND_QUEUE_GET = 10,
        COMMAND_NAPI_GET = 11
};
enum {
        QUEUE_ID = 1,
        QUEUE_IFINDEX,
        QUEUE_TYPE,
        QUEUE_NAPI
};
enum {
        NAPI_IFINDEX = 1,
        NAPI_ID,
        NAPI_IRQ,
        NAPI_PID
};

int live_find_netdev_family(const Kernel *kernel) {
        _cleanup_(nl_socket_freep) struct nl_sock *socket = NULL;
        int r = netlink_connect(NETLINK_GENERIC, &socket);

        if (r != FACT_FOUND)
                return r;
        r = genl_ctrl_resolve(socket, "netdev");
        return r < 0 ? fact_from_netlink(r) : r;
}

static uint32_t attribute(struct nlmsghdr *reply, int type) {
        struct nlattr *found = nlmsg_find_attr(reply, GENL_HDRLEN, type);

        return found && nla_len(found) == sizeof(uint32_t) ? nla_get_u32(found) : 0;
}

int queue_map_add(QueueMap *map, struct nlmsghdr *reply) {
        if (genlmsg_hdr(reply)->cmd == COMMAND_QUEUE_GET)
                return vector_append(map, ((QueueEntry){
                                                  .ifindex = (int) attribute(reply, QUEUE_IFINDEX),
                                                  .queue = attribute(reply, QUEUE_ID),
                                                  .transmit = attribute(reply, QUEUE_TYPE) != 0,
                                                  .napi = attribute(reply, QUEUE_NAPI),
                                          }));

        uint32_t napi = attribute(reply, NAPI_ID);
        FOREACH(entry, *map)
                if (napi != 0 && entry->napi == napi) {
                        entry->irq = attribute(reply, NAPI_IRQ);
                        entry->thread = (pid_t) attribute(reply, NAPI_PID);
                }
        return 0;
}

static int on_reply(struct nl_msg *message, void *map) {
        return queue_map_add(map, nlmsg_hdr(message)) < 0 ? -NLE_NOMEM : NL_OK;
}

static int dump(struct nl_sock *socket, int family, uint8_t command, int ifindex_attribute, int ifindex) {
        _cleanup_(nlmsg_freep) struct nl_msg *request = nlmsg_alloc();
        int r;

        if (!request || !genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, NLM_F_DUMP, command, 1) ||
            nla_put_u32(request, ifindex_attribute, ifindex) < 0)
                return -ENOMEM;
        r = nl_send_auto(socket, request);
        if (r >= 0)
                r = nl_recvmsgs_default(socket);
        return fact_from_netlink(r);
}

int live_read_queues(const Kernel *kernel, int ifindex, QueueMap *map) {
        _cleanup_(nl_socket_freep) struct nl_sock *socket = NULL;
        int r = netlink_connect(NETLINK_GENERIC, &socket);

        if (r != FACT_FOUND)
                return r;
        nl_socket_disable_auto_ack(socket);
        nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_reply, map);

        r = dump(socket, kernel->netdev_family, COMMAND_QUEUE_GET, QUEUE_IFINDEX, ifindex);
        if (r != FACT_FOUND)
                return r;
        return dump(socket, kernel->netdev_family, COMMAND_NAPI_GET, NAPI_IFINDEX, ifindex);
}
