/* SPDX-License-Identifier: MIT */
/* The proc connector. */

#include <arpa/inet.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "kernel/live.h"

#define EVENT_OFFSET (NLMSG_HDRLEN + sizeof(struct cn_msg))
#define RECEIVE_BUFFER (4 << 20)

/* The kernel gives these fixed inode numbers. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU

/* The kernel's headers have spelled these in more than one way. */
#define EVENT_FORK 0x1U
#define EVENT_EXEC 0x2U
#define EVENT_COMM 0x200U
#define EVENT_EXIT 0x80000000U

static int send_operation(int fd, enum proc_cn_mcast_op operation) {
        struct nlmsghdr header = { .nlmsg_len = EVENT_OFFSET + sizeof(operation), .nlmsg_type = NLMSG_DONE };
        struct cn_msg message = { .id = { CN_IDX_PROC, CN_VAL_PROC }, .len = sizeof(operation) };
        struct iovec parts[] = { { &header, NLMSG_HDRLEN },
                                 { &message, sizeof(message) },
                                 { &operation, sizeof(operation) } };

        return sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ELEMENTSOF(parts) }, 0) < 0
                       ? negative_errno()
                       : 0;
}

static void filter_events(int fd) {
        struct sock_filter program[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, EVENT_OFFSET),
                BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, htonl(EVENT_FORK | EVENT_EXEC | EVENT_COMM | EVENT_EXIT), 0, 1),
                BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
                BPF_STMT(BPF_RET | BPF_K, 0),
        };

        (void) setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){ ELEMENTSOF(program), program },
                          sizeof(struct sock_fprog));
}

static bool is_in_initial_namespace(const Kernel *kernel, const char *kind, ino_t initial) {
        struct stat st;

        /* A kernel without the file has no other namespace of this kind. */
        return kernel_stat(kernel, &st, "proc/self/ns/%s", kind) != FACT_FOUND || st.st_ino == initial;
}

int live_open_events(const Kernel *kernel) {
        struct sockaddr_nl address = { .nl_family = AF_NETLINK };
        int r, size = RECEIVE_BUFFER, group = CN_IDX_PROC;
        _cleanup_close_ int fd = -1;

        /* From a container, the kernel would ignore the request without a word. */
        if (!is_in_initial_namespace(kernel, "pid", INITIAL_PID_NAMESPACE) ||
            !is_in_initial_namespace(kernel, "user", INITIAL_USER_NAMESPACE))
                return -EOPNOTSUPP;

        fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR);
        if (fd < 0 || bind(fd, (struct sockaddr *) &address, sizeof(address)) < 0)
                return errno == EPROTONOSUPPORT ? -EOPNOTSUPP : negative_errno();
        if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0)
                (void) setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
        if (setsockopt(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)) < 0)
                return negative_errno();
        filter_events(fd);

        r = send_operation(fd, PROC_CN_MCAST_LISTEN);
        if (r < 0)
                return r;
        return TAKE_FD(fd);
}

bool connector_parse(const void *datagram, size_t size, ProcessEvent *ret) {
        struct proc_event raw = {};
        ProcessEvent event;

        if (size <= EVENT_OFFSET)
                return false;
        memcpy(&raw, (const char *) datagram + EVENT_OFFSET, MIN(size - EVENT_OFFSET, sizeof(raw)));

        /* Every kind of event starts with a thread and its process. In a fork, those are the parent. */
        event = (ProcessEvent){
                .time = raw.timestamp_ns / NSEC_PER_USEC,
                .pid = raw.event_data.exec.process_tgid,
                .tid = raw.event_data.exec.process_pid,
        };
        switch ((unsigned) raw.what) {
        case EVENT_FORK:
                event.kind = PROCESS_FORKED;
                event.parent_pid = TAKE(event.pid, raw.event_data.fork.child_tgid);
                event.parent_tid = TAKE(event.tid, raw.event_data.fork.child_pid);
                break;
        case EVENT_EXEC:
                event.kind = PROCESS_EXECUTED;
                break;
        case EVENT_COMM:
                event.kind = PROCESS_RENAMED;
                memcpy(event.name, raw.event_data.comm.comm, COMM_LENGTH);
                break;
        case EVENT_EXIT:
                event.kind = PROCESS_EXITED;
                break;
        default:
                return false;
        }
        *ret = event;
        return true;
}

int live_next_event(const Kernel *kernel, int fd, ProcessEvent *ret) {
        for (;;) {
                struct sockaddr_nl sender = {};
                socklen_t length = sizeof(sender);
                char datagram[512];
                ssize_t size =
                        recvfrom(fd, datagram, sizeof(datagram), MSG_DONTWAIT, (struct sockaddr *) &sender, &length);

                if (size < 0 && errno == ENOBUFS) {
                        *ret = (ProcessEvent){ .kind = PROCESS_EVENTS_LOST, .time = kernel_now(kernel) };
                        return 1;
                }
                if (size < 0)
                        return errno == EAGAIN ? 0 : negative_errno();
                /* A message from any sender but the kernel is ignored. */
                if (sender.nl_pid == 0 && connector_parse(datagram, size, ret))
                        return 1;
        }
}

void live_close_events(int fd) {
        /* Closing alone would leave the kernel building messages. */
        (void) send_operation(fd, PROC_CN_MCAST_IGNORE);
        close(fd);
}
