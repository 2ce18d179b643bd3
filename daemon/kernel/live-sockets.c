/* SPDX-License-Identifier: MIT */
/* Connections, from sock_diag. */

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "kernel/live.h"

static void format_address(int family, const uint32_t words[static 4], char ret[static INET6_ADDRSTRLEN]) {
        bool mapped = family == AF_INET6 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);

        inet_ntop(mapped ? AF_INET : family, mapped ? words + 3 : words, ret, INET6_ADDRSTRLEN);
}

static int on_socket(struct nl_msg *message, void *userdata) {
        const struct inet_diag_msg *socket = nlmsg_data(nlmsg_hdr(message));
        Connection *connection = vector_push((Connections *) userdata);

        if (!connection)
                return -NLE_NOMEM;
        connection->inode = socket->idiag_inode;
        format_address(socket->idiag_family, socket->id.idiag_src, connection->local);
        format_address(socket->idiag_family, socket->id.idiag_dst, connection->remote);
        return NL_OK;
}

int live_read_connections(Connections *ret) {
        static const struct inet_diag_req_v2 kinds[] = {
                { AF_INET, IPPROTO_TCP }, { AF_INET6, IPPROTO_TCP }, { AF_INET, IPPROTO_UDP }, { AF_INET6, IPPROTO_UDP }
        };
        _cleanup_(nl_socket_freep) struct nl_sock *socket = NULL;
        int r = netlink_connect(NETLINK_SOCK_DIAG, &socket);

        if (r != FACT_FOUND)
                return r < 0 ? r : -EOPNOTSUPP;
        nl_socket_disable_auto_ack(socket);
        nl_socket_disable_seq_check(socket);
        nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_socket, ret);

        FOREACH_ARRAY(kind, kinds) {
                struct inet_diag_req_v2 request = *kind;

                request.idiag_states = 1 << TCP_ESTABLISHED;
                r = nl_send_simple(socket, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request, sizeof(request));
                if (r >= 0)
                        r = nl_recvmsgs_default(socket);
                /* A kernel may well lack the others. */
                if (r == -NLE_NOMEM || (r < 0 && kind == kinds))
                        return r == -NLE_NOMEM ? -ENOMEM : -EOPNOTSUPP;
        }
        return 0;
}
