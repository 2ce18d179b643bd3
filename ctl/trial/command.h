/* SPDX-License-Identifier: MIT */
/* One run of the command that measures. It runs through the shell, in a session of its own with no terminal, so that
 * all of its processes can be ended together: also when this program is killed. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"
#include "base/macro.h"

/* Of each output, at least this much of the end is kept. */
#define OUTPUT_TAIL (64 * KIB)

typedef struct OutputTail {
        sd_event_source *source;
        size_t size;
        char text[2 * OUTPUT_TAIL + 1];
} OutputTail;

typedef struct CommandRun {
        pid_t pid; /* 0 once it has been waited for. */
        sd_event_source *child, *timer;
        bool over; /* It has exited, or its time is up. */
        bool timed_out;
        int status; /* As the shell's $? would have it. */
        OutputTail output, errors;
} CommandRun;

/* SIGCHLD must be blocked. The loop then runs until `over` is set. */
int command_start(sd_event *event, const char *command, usec_t limit, CommandRun **ret);
/* Ends the command if it is still running. */
CommandRun *command_free(CommandRun *run);
DEFINE_CLEANUP(CommandRun *, command_free)
