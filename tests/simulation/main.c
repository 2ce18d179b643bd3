/* SPDX-License-Identifier: MIT */
/* simulation [SEED [HISTORIES [STEPS]]]: plays random histories against the daemon, with seeds from SEED on.
 *
 * A child process plays them, and keeps the transcript of the current one in a file, together with the daemon's log.
 * However the child fails, even by a crash, that file is then printed. A single history is always printed. */

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "history.h"

/* A daemon that doubted everything would never be wrong. Few histories say too little about these shares, and
 * longer ones have more occasion for doubt. */
#define EXACT_SHARE_HEARING_ALL 0.95
#define EXACT_SHARE_OTHERWISE 0.80
#define HISTORIES_TO_JUDGE 500
#define STEPS_DEFAULT 40

typedef struct Run {
        uint64_t seed, n_histories, n_steps;
} Run;

typedef struct Tally {
        unsigned n, n_exact;
} Tally;

static void clear_transcript(void) {
        if (ftruncate(STDERR_FILENO, 0) < 0 || lseek(STDERR_FILENO, 0, SEEK_SET) < 0)
                fail("cannot clear the transcript: %s", strerror(errno));
}

static bool judge(const Run *run, const Tally *tally, const char *kind, double least) {
        double share = (double) tally->n_exact / MAX(tally->n, 1);
        bool enough = tally->n < HISTORIES_TO_JUDGE || run->n_steps > STEPS_DEFAULT || share >= least;

        printf("%u histories %s: %.1f%% end without a doubt%s\n", tally->n, kind, 100 * share,
               enough ? "" : ", which is too few");
        return enough;
}

static int play_all(const Run *run, Machine *machine) {
        Tally hearing_all = {}, others = {};
        bool good;

        for (uint64_t i = 0; i < run->n_histories; i++) {
                Ending ending = history_play(machine, run->seed + i, run->n_steps);
                Tally *tally = ending.heard_all ? &hearing_all : &others;

                tally->n++;
                tally->n_exact += ending.exact;
                if (run->n_histories > 1)
                        clear_transcript();
        }

        good = judge(run, &hearing_all, "with every event", EXACT_SHARE_HEARING_ALL);
        good &= judge(run, &others, "with lost events or restarts", EXACT_SHARE_OTHERWISE);
        return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_transcript(int fd) {
        char text[4096];
        ssize_t n;

        for (off_t offset = 0; (n = pread(fd, text, sizeof(text), offset)) > 0; offset += n)
                fwrite(text, 1, n, stdout);
}

static bool parse_arguments(int argc, char *argv[], Run *run) {
        uint64_t *const values[] = { &run->seed, &run->n_histories, &run->n_steps };
        const uint64_t limits[] = { INT64_MAX, UINT_MAX, SET_SIZE / 4 };

        for (size_t i = 0; i + 1 < (size_t) argc; i++)
                if (i == ELEMENTSOF(values) || parse_unsigned(argv[i + 1], limits[i], values[i]) < 0)
                        return false;
        return true;
}

int main(int argc, char *argv[]) {
        const char *folder = getenv("TMPDIR") ?: access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir;
        _cleanup_close_ int transcript = memfd_create("transcript", MFD_CLOEXEC);
        Run run = { .seed = 1, .n_histories = 2000, .n_steps = STEPS_DEFAULT };
        char root[PATH_MAX];
        Machine machine;
        pid_t child;
        int status;

        if (!parse_arguments(argc, argv, &run))
                fail("usage: simulation [SEED [HISTORIES [STEPS]]]");
        if (transcript < 0 || !mkdtemp(FORMAT(root, "%s/numatune-simulation-XXXXXX", folder)))
                fail("cannot make temporary files: %s", strerror(errno));
        machine_build(&machine, root);
        /* A reload would report to the service manager of whoever runs this. */
        unsetenv("NOTIFY_SOCKET");

        child = fork();
        if (child == 0)
                return dup2(transcript, STDERR_FILENO) < 0 ? EXIT_FAILURE : play_all(&run, &machine);
        if (child < 0 || waitpid(child, &status, 0) < 0)
                fail("cannot run the histories: %s", strerror(errno));

        print_transcript(transcript);
        file_remove(&machine, "");
        return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
