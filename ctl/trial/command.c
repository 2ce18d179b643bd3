/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "command.h"

#define EXIT_CANNOT_START 126
#define EXIT_SIGNALLED 128
#define GRACE_SECONDS 2
/* What is left in a pipe takes fewer reads. A process that the command has left behind could write for ever. */
#define LAST_READS_MAX 32

static int shell_status(int status) {
        return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
}

static void execute(const char *command) {
        sigset_t none;

        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        /* A decimal comma could not be told from a list. */
        setenv("LC_NUMERIC", "C", true);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(EXIT_CANNOT_START);
}

/* The kernel tells only a direct child of its parent's death, so this process stands between us and the shell. */
static void supervise(const char *command, pid_t parent, int output, int errors) {
        int input = open("/dev/null", O_RDONLY | O_CLOEXEC), status;
        sigset_t awaited;
        pid_t shell;

        sigemptyset(&awaited);
        sigaddset(&awaited, SIGTERM);
        sigaddset(&awaited, SIGCHLD);
        sigprocmask(SIG_BLOCK, &awaited, NULL);
        if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent || input < 0 ||
            dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(errors, STDERR_FILENO) < 0)
                _exit(EXIT_CANNOT_START);

        shell = fork();
        if (shell < 0)
                _exit(EXIT_CANNOT_START);
        if (shell == 0)
                execute(command);

        while (sigwaitinfo(&awaited, NULL) != SIGTERM)
                if (waitpid(shell, &status, WNOHANG) == shell)
                        _exit(shell_status(status));

        kill(0, SIGTERM);
        sigdelset(&awaited, SIGTERM);
        (void) sigtimedwait(&awaited, NULL, &(struct timespec){ GRACE_SECONDS });
        kill(0, SIGKILL);
        _exit(EXIT_FAILURE);
}

/* Returns whether there may be more. */
static bool read_more(OutputTail *tail) {
        ssize_t n;

        if (tail->size == 2 * OUTPUT_TAIL) {
                memmove(tail->text, tail->text + OUTPUT_TAIL, OUTPUT_TAIL + 1);
                tail->size = OUTPUT_TAIL;
                /* The rest of a word that was cut must not pass for a number. */
                tail->text[0] = '_';
        }
        n = read(sd_event_source_get_io_fd(tail->source), tail->text + tail->size, 2 * OUTPUT_TAIL - tail->size);
        if (n == 0 || (n < 0 && errno != EAGAIN))
                (void) sd_event_source_set_enabled(tail->source, SD_EVENT_OFF);
        tail->size += MAX(n, 0);
        tail->text[tail->size] = '\0';
        return n > 0;
}

static int on_output(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        read_more(userdata);
        return 0;
}

static int on_exit_of_child(sd_event_source *source, const siginfo_t *info, void *userdata) {
        CommandRun *run = userdata;
        OutputTail *const tails[] = { &run->output, &run->errors };

        FOREACH_ARRAY(tail, tails)
                for (unsigned n = 0; n < LAST_READS_MAX && read_more(*tail); n++)
                        continue;
        run->status = info->si_status + (info->si_code == CLD_EXITED ? 0 : EXIT_SIGNALLED);
        run->pid = 0;
        run->over = true;
        return 0;
}

static int on_limit(sd_event_source *source, uint64_t time, void *userdata) {
        CommandRun *run = userdata;

        run->over = run->timed_out = true;
        return 0;
}

/* Returns the end for writing. */
static int open_pipe(sd_event *event, OutputTail *tail) {
        _cleanup_close_ int reading = -1, writing = -1;
        int ends[2], r;

        if (pipe2(ends, O_CLOEXEC) < 0)
                return negative_errno();
        reading = ends[0];
        writing = ends[1];
        if (fcntl(reading, F_SETFL, O_NONBLOCK) < 0)
                return negative_errno();
        r = sd_event_add_io(event, &tail->source, reading, EPOLLIN, on_output, tail);
        if (r < 0)
                return r;
        (void) sd_event_source_set_io_fd_own(tail->source, true);
        reading = -1;
        return TAKE_FD(writing);
}

int command_start(sd_event *event, const char *command, usec_t limit, CommandRun **ret) {
        _cleanup_(command_freep) CommandRun *run = calloc(1, sizeof(CommandRun));
        _cleanup_close_ int output = -1, errors = -1;
        pid_t parent = getpid();
        int r;

        if (!run)
                return -ENOMEM;
        output = open_pipe(event, &run->output);
        if (output < 0)
                return output;
        errors = open_pipe(event, &run->errors);
        if (errors < 0)
                return errors;
        r = sd_event_add_time(event, &run->timer, CLOCK_MONOTONIC, now() + limit, 0, on_limit, run);
        if (r < 0)
                return r;

        run->pid = fork();
        if (run->pid < 0)
                return negative_errno();
        if (run->pid == 0)
                supervise(command, parent, output, errors);
        r = sd_event_add_child(event, &run->child, run->pid, WEXITED, on_exit_of_child, run);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(run);
        return 0;
}

CommandRun *command_free(CommandRun *run) {
        if (!run)
                return NULL;
        sd_event_source_disable_unref(run->child);
        sd_event_source_disable_unref(run->timer);
        sd_event_source_disable_unref(run->output.source);
        sd_event_source_disable_unref(run->errors.source);
        if (run->pid > 0) {
                kill(run->pid, SIGTERM);
                waitpid(run->pid, NULL, 0);
        }
        free(run);
        return NULL;
}
