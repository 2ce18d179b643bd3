/* SPDX-License-Identifier: MIT */
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "host/sockets.h"

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)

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

static int compare_connections(const void *a, const void *b) {
        return COMPARE(((const Connection *) a)->inode, ((const Connection *) b)->inode);
}

int connections_read(Connections *ret) {
        static const struct inet_diag_req_v2 kinds[] = {
                { AF_INET, IPPROTO_TCP }, { AF_INET6, IPPROTO_TCP }, { AF_INET, IPPROTO_UDP }, { AF_INET6, IPPROTO_UDP }
        };
        _cleanup_(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();

        if (!socket)
                return -ENOMEM;
        if (nl_connect(socket, NETLINK_SOCK_DIAG) < 0)
                return -EOPNOTSUPP;
        nl_socket_disable_auto_ack(socket);
        nl_socket_disable_seq_check(socket);
        nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_socket, ret);

        FOREACH_ARRAY(kind, kinds) {
                struct inet_diag_req_v2 request = *kind;
                int r;

                request.idiag_states = 1 << TCP_ESTABLISHED;
                r = nl_send_simple(socket, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request, sizeof(request));
                if (r >= 0)
                        r = nl_recvmsgs_default(socket);
                /* A kernel may well lack the others. */
                if (r == -NLE_NOMEM || (r < 0 && kind == kinds))
                        return r == -NLE_NOMEM ? -ENOMEM : -EOPNOTSUPP;
        }
        vector_sort(ret, compare_connections);
        return 0;
}

const Connection *connections_find(const Connections *connections, uint32_t inode) {
        return vector_find(connections, &(Connection){ .inode = inode }, compare_connections);
}

void connections_done(Connections *connections) {
        vector_done(connections);
}
