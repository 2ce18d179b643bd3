/* SPDX-License-Identifier: MIT */
/* The proc connector. While anyone listens, every fork on the host builds a message, so it is open
 * only while there are service rules. */

#include <arpa/inet.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <sys/socket.h>

#include "watch/sources.h"

#define EVENT_OFFSET (NLMSG_HDRLEN + sizeof(struct cn_msg))
/* Events wait in the socket for this long, so that a fork storm wakes us in batches. */
#define REST (20 * USEC_PER_MSEC)
/* Past this, reading every process is cheaper. */
#define SIGHTINGS_MAX 4096

/* The kernel gives these fixed inode numbers. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU

/* The kernel's headers have spelled these in more than one way. */
#define EVENT_FORK 0x1U
#define EVENT_EXEC 0x2U
#define EVENT_COMM 0x200U
#define EVENT_EXIT 0x80000000U

static void sight(Watch *watch, pid_t pid, pid_t tid) {
        Sightings *sightings = &watch->world->sightings;
        const Sighting *last = sightings->n > 0 ? &sightings->items[sightings->n - 1] : NULL;

        if (last && last->pid == pid && last->tid == tid)
                return;
        watch->on_stale(watch->userdata,
                        sightings->n < SIGHTINGS_MAX && vector_append(sightings, ((Sighting){ pid, tid })) >= 0
                                ? 0
                                : STALE_PROCESSES,
                        NULL);
}

/* It is a member, or may turn out to be one at the next pass. */
static bool is_of_interest(const Watch *watch, pid_t pid) {
        const Sightings *sightings = &watch->world->sightings;

        for (size_t i = sightings->n, looked = 0; i-- > 0 && looked < 64; looked++)
                if (sightings->items[i].pid == pid)
                        return true;
        return members_find(&watch->world->state.members, pid);
}

static int on_rested(sd_event_source *source, uint64_t time, void *userdata) {
        Watch *watch = userdata;

        (void) sd_event_source_set_enabled(watch->processes.source, SD_EVENT_ON);
        return 0;
}

static void rest(Watch *watch) {
        if (sd_event_source_get_enabled(watch->processes.source, NULL) > 0 &&
            sd_event_source_set_time_relative(watch->connector_rest, REST) >= 0 &&
            sd_event_source_set_enabled(watch->connector_rest, SD_EVENT_ONESHOT) >= 0)
                (void) sd_event_source_set_enabled(watch->processes.source, SD_EVENT_OFF);
}

static void handle(Watch *watch, char *datagram, size_t size) {
        struct proc_event event = {};

        if (size <= EVENT_OFFSET)
                return;
        memcpy(&event, datagram + EVENT_OFFSET, MIN(size - EVENT_OFFSET, sizeof(event)));
        rest(watch);

        /* Every kind of event starts with a thread and its process. */
        pid_t tid = event.event_data.exec.process_pid, pid = event.event_data.exec.process_tgid;
        switch ((unsigned) event.what) {
        case EVENT_FORK:
                tid = event.event_data.fork.child_pid;
                pid = event.event_data.fork.child_tgid;
                if (is_of_interest(watch, tid == pid ? event.event_data.fork.parent_tgid : pid))
                        sight(watch, pid, tid == pid ? 0 : tid);
                break;
        case EVENT_EXEC:
                sight(watch, pid, 0);
                break;
        case EVENT_COMM:
                /* systemd names its child "(nginx)" before it has set that child's CPUs. */
                if (tid == pid ? event.event_data.comm.comm[0] != '(' : is_of_interest(watch, pid))
                        sight(watch, pid, tid == pid ? 0 : tid);
                break;
        default:
                if (members_find(&watch->world->state.members, pid))
                        sight(watch, pid, tid == pid ? 0 : tid);
        }
}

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

static bool is_in_initial_namespace(const Root *root, const char *kind, ino_t initial) {
        struct stat st;

        return root_stat(root, &st, "proc/self/ns/%s", kind) < 0 || st.st_ino == initial;
}

int watch_processes(Watch *watch, bool on) {
        const Root *root = &watch->world->host.root;
        int r, fd;

        if (!on) {
                /* Closing alone would leave the kernel building messages. */
                if (watch->processes.source)
                        (void) send_operation(sd_event_source_get_io_fd(watch->processes.source), PROC_CN_MCAST_IGNORE);
                listener_close(&watch->processes);
                watch->connector_rest = sd_event_source_disable_unref(watch->connector_rest);
                watch->connector_tried = false;
                return 0;
        }
        if (watch->connector_tried)
                return 0;

        watch->connector_tried = true;
        /* From a container, the kernel would ignore the request without a word. */
        if (!is_in_initial_namespace(root, "pid", INITIAL_PID_NAMESPACE) ||
            !is_in_initial_namespace(root, "user", INITIAL_USER_NAMESPACE))
                return -EOPNOTSUPP;
        watch->processes = (Listener){ watch, .handle = handle, .lost = STALE_PROCESSES };
        r = listener_open(&watch->processes, NETLINK_CONNECTOR, CN_IDX_PROC);
        if (r >= 0)
                r = sd_event_add_time_relative(watch->event, &watch->connector_rest, CLOCK_MONOTONIC, REST,
                                               USEC_PER_MSEC, on_rested, watch);
        if (r < 0)
                return r;
        fd = sd_event_source_get_io_fd(watch->processes.source);
        filter_events(fd);
        return send_operation(fd, PROC_CN_MCAST_LISTEN);
}
