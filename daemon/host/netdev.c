/* SPDX-License-Identifier: MIT */
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "host/netdev.h"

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

DEFINE_CLEANUP(struct nl_msg *, nlmsg_free)

int netdev_open(Netdev *netdev) {
        netdev->socket = nl_socket_alloc();
        if (!netdev->socket)
                return -ENOMEM;
        if (genl_connect(netdev->socket) < 0 || (netdev->family = genl_ctrl_resolve(netdev->socket, "netdev")) < 0) {
                netdev_done(netdev);
                return -EOPNOTSUPP;
        }
        nl_socket_disable_auto_ack(netdev->socket);
        return 0;
}

void netdev_done(Netdev *netdev) {
        nl_socket_free(TAKE_PTR(netdev->socket));
}

void queue_map_done(QueueMap *map) {
        vector_done(map);
}

static uint32_t attribute(struct nlmsghdr *reply, int type) {
        struct nlattr *found = nlmsg_find_attr(reply, GENL_HDRLEN, type);

        return found && nla_len(found) == sizeof(uint32_t) ? nla_get_u32(found) : 0;
}

int queue_map_add(QueueMap *map, struct nlmsghdr *reply) {
        if (genlmsg_hdr(reply)->cmd == COMMAND_QUEUE_GET)
                return vector_append(
                        map, ((QueueEntry){
                                     .ifindex = (int) attribute(reply, QUEUE_IFINDEX),
                                     .queue = attribute(reply, QUEUE_ID),
                                     .direction = attribute(reply, QUEUE_TYPE) == 0 ? DIRECTION_RX : DIRECTION_TX,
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

static int dump(Netdev *netdev, uint8_t command, int ifindex_attribute, int ifindex, QueueMap *map) {
        _cleanup_(nlmsg_freep) struct nl_msg *request = nlmsg_alloc();
        int r;

        if (!request || !genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, netdev->family, 0, NLM_F_DUMP, command, 1) ||
            nla_put_u32(request, ifindex_attribute, ifindex) < 0)
                return -ENOMEM;
        nl_socket_modify_cb(netdev->socket, NL_CB_VALID, NL_CB_CUSTOM, on_reply, map);
        r = nl_send_auto(netdev->socket, request);
        if (r >= 0)
                r = nl_recvmsgs_default(netdev->socket);
        return r >= 0 ? 0 : r == -NLE_NOMEM ? -ENOMEM : -EOPNOTSUPP;
}

int netdev_read_queues(Netdev *netdev, int ifindex, QueueMap *map) {
        size_t before = map->n;
        int r;

        if (!netdev->socket)
                return 0;
        r = dump(netdev, COMMAND_QUEUE_GET, QUEUE_IFINDEX, ifindex, map);
        if (r >= 0)
                r = dump(netdev, COMMAND_NAPI_GET, NAPI_IFINDEX, ifindex, map);
        /* Half an answer would pass for channels that are off. */
        if (r < 0)
                map->n = before;
        return r;
}
