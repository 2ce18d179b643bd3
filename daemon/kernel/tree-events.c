/* SPDX-License-Identifier: MIT */
/* A tree's process events. tree.c describes the lines. */

#include <poll.h>

#include "base/text.h"
#include "kernel/tree.h"

#define EVENTS_PATH "proc/events"
#define LINE_SIZE 128
#define REST_OF_LINE_MSEC 1000

int tree_open_events(const Kernel *kernel) {
        struct stat st;
        int r = kernel_stat(kernel, &st, EVENTS_PATH);

        if (r < 0)
                return r;
        if (r == FACT_ABSENT || !S_ISFIFO(st.st_mode))
                return -EOPNOTSUPP;
        /* As its own writer, the reader never meets the end of the file. */
        return kernel_open_confined(kernel, EVENTS_PATH, O_RDWR | O_NONBLOCK, 0);
}

/* Returns 1 with a line. It reads no further, so the descriptor stays readable for as long as events wait. */
static int read_line(int fd, char line[static LINE_SIZE]) {
        size_t length = 0;

        for (;;) {
                char c;

                if (read(fd, &c, 1) == 1) {
                        if (c == '\n')
                                break;
                        if (length < LINE_SIZE - 1)
                                line[length++] = c;
                } else if (errno != EAGAIN)
                        return negative_errno();
                else if (length == 0)
                        return 0;
                /* A write of many lines can be split in the middle of one. */
                else if (poll(&(struct pollfd){ fd, POLLIN }, 1, REST_OF_LINE_MSEC) <= 0)
                        break;
        }
        line[length] = '\0';
        return 1;
}

static bool take_id(char **rest, pid_t *ret) {
        uint64_t id;

        if (!*rest || parse_unsigned(strsep(rest, " "), INT_MAX, &id) < 0)
                return false;
        *ret = (pid_t) id;
        return true;
}

/* Parses what follows the time. */
static bool parse_event(char *rest, ProcessEvent *event) {
        static const char *const verbs[] = {
                [PROCESS_FORKED] = "fork",
                [PROCESS_EXECUTED] = "exec",
                [PROCESS_RENAMED] = "comm",
                [PROCESS_EXITED] = "exit",
        };
        const char *verb = strsep(&rest, " ");

        event->kind = PROCESS_EVENTS_LOST;
        for (ProcessEventKind kind = 0; kind < ELEMENTSOF(verbs); kind++)
                if (streq_ptr(verb, verbs[kind]))
                        event->kind = kind;
        if (event->kind == PROCESS_EVENTS_LOST || !take_id(&rest, &event->pid) || !take_id(&rest, &event->tid))
                return false;

        if (event->kind == PROCESS_FORKED)
                return take_id(&rest, &event->parent_pid) && take_id(&rest, &event->parent_tid);
        if (event->kind == PROCESS_RENAMED)
                FORMAT(event->name, "%s", rest ?: "");
        return true;
}

int tree_next_event(const Kernel *kernel, int fd, ProcessEvent *ret) {
        char line[LINE_SIZE], *rest = line;
        usec_t time = kernel_now(kernel);
        int r = read_line(fd, line);

        if (r <= 0)
                return r;
        r = parse_unsigned(strsep(&rest, " "), UINT64_MAX, &time);
        *ret = (ProcessEvent){ .time = time };
        if (r < 0 || !parse_event(rest, ret))
                *ret = (ProcessEvent){ .kind = PROCESS_EVENTS_LOST, .time = time };
        return 1;
}

void tree_close_events(int fd) {
        close(fd);
}
