/* SPDX-License-Identifier: MIT */
#include <arpa/inet.h>
#include <net/if.h>
#include <netlink/netlink.h>
#include <netlink/route/route.h>

#include "base/text.h"
#include "host/route.h"

typedef struct Lookup {
        bool want_default;
        struct rtnl_route *best;
} Lookup;

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)
DEFINE_CLEANUP(struct nl_msg *, nlmsg_free)

static void lookup_done(Lookup *lookup) {
        if (lookup->best)
                rtnl_route_put(lookup->best);
}

static int on_route(struct nl_msg *message, void *userdata) {
        const struct rtmsg *header = nlmsg_data(nlmsg_hdr(message));
        Lookup *lookup = userdata;
        struct rtnl_route *route;

        if (lookup->want_default &&
            (header->rtm_dst_len != 0 || header->rtm_table != RT_TABLE_MAIN || header->rtm_type != RTN_UNICAST))
                return NL_OK;
        if (rtnl_route_parse(nlmsg_hdr(message), &route) < 0)
                return NL_OK;
        if (lookup->best && rtnl_route_get_priority(lookup->best) <= rtnl_route_get_priority(route)) {
                rtnl_route_put(route);
                return NL_OK;
        }
        lookup_done(lookup);
        lookup->best = route;
        return NL_OK;
}

/* A NULL destination asks for the default route. */
static int ask_kernel(int family, const void *destination, Strings *ret) {
        _cleanup_(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();
        _cleanup_(nlmsg_freep) struct nl_msg *request = nlmsg_alloc_simple(RTM_GETROUTE, destination ? 0 : NLM_F_DUMP);
        _cleanup_(lookup_done) Lookup lookup = { .want_default = !destination };
        int size = family == AF_INET ? 4 : 16;
        /* FIB_MATCH gives the table's entry, with all its next hops, and never "lo" for an own address. */
        struct rtmsg header = { .rtm_family = family,
                                .rtm_dst_len = destination ? size * 8 : 0,
                                .rtm_flags = destination ? RTM_F_FIB_MATCH : 0 };

        if (!socket || !request || nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO) < 0 ||
            (destination && nla_put(request, RTA_DST, size, destination) < 0))
                return -ENOMEM;
        nl_socket_disable_auto_ack(socket);
        nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_route, &lookup);
        if (nl_connect(socket, NETLINK_ROUTE) < 0 || nl_send_auto(socket, request) < 0)
                return 0;
        (void) nl_recvmsgs_default(socket);

        for (int i = 0; lookup.best && i < rtnl_route_get_nnexthops(lookup.best); i++) {
                char name[IF_NAMESIZE];

                if (if_indextoname(rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(lookup.best, i)), name) &&
                    strings_add_unique(ret, name) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* A tree has no netlink, but may have the main IPv4 table. */
static int search_table(const Root *root, const struct in_addr *destination, Strings *ret) {
        enum {
                COLUMN_NETWORK = 1,
                COLUMN_METRIC = 6,
                COLUMN_MASK,
                N_COLUMNS
        };
        _cleanup_free_ char *table = NULL;
        const char *best = NULL;
        int64_t best_rank = INT64_MIN;
        int r = root_read_text(root, &table, "proc/net/route");

        if (r < 0)
                return only_oom(r);
        LINE_FOREACH(line, table) {
                char *columns[N_COLUMNS];
                size_t n = 0;

                WORD_FOREACH(word, line, WHITESPACE)
                        if (n < N_COLUMNS)
                                columns[n++] = word;
                if (n < N_COLUMNS || !is_digit(columns[COLUMN_METRIC][0]))
                        continue;

                uint32_t network = strtoul(columns[COLUMN_NETWORK], NULL, 16),
                         mask = strtoul(columns[COLUMN_MASK], NULL, 16);
                int64_t rank = ((int64_t) __builtin_popcount(mask) << 32) -
                               (uint32_t) strtoul(columns[COLUMN_METRIC], NULL, 10);
                if ((destination ? (destination->s_addr & mask) == network : mask == 0) && rank > best_rank) {
                        best = columns[0];
                        best_rank = rank;
                }
        }
        return best ? strings_add(ret, best) : 0;
}

int route_find_links(const Root *root, const char *address, Strings *ret) {
        struct in6_addr v6;
        struct in_addr v4;
        int r;

        if (inet_pton(AF_INET, address, &v4) > 0)
                return root->live ? ask_kernel(AF_INET, &v4, ret) : search_table(root, &v4, ret);
        if (inet_pton(AF_INET6, address, &v6) > 0)
                return root->live ? ask_kernel(AF_INET6, &v6, ret) : 0;
        if (!root->live)
                return search_table(root, NULL, ret);
        r = ask_kernel(AF_INET, NULL, ret);
        return r < 0 || ret->n > 0 ? r : ask_kernel(AF_INET6, NULL, ret);
}
