/* SPDX-License-Identifier: MIT */
/* irqbalance's policy scripts: asked once about each interrupt, on a worker, with a time limit. */

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/log.h"
#include "manager.h"

#define TIME_LIMIT (5 * USEC_PER_SEC)
/* A script that hangs will do so for every interrupt. */
#define TIMEOUTS_MAX 2
#define OUTPUT_MAX 4096
/* One byte more shows that there was too much, and one is for the NUL. */
#define OUTPUT_SIZE (OUTPUT_MAX + 2)

typedef struct Question {
        unsigned irq;
        uint64_t generation;
        char device[64];
        ScriptVerdict verdict;
} Question;

typedef struct Job {
        Manager *manager;
        char *path;
        VECTOR(Question) questions;
        unsigned n_timeouts;
        char complaint[256];
} Job;

static void job_free(Job *job) {
        free(job->path);
        vector_done(&job->questions);
        free(job);
}

DEFINE_CLEANUP(Job *, job_free)

static int spawn(const char *script, const Question *question, int output, pid_t *ret) {
        posix_spawn_file_actions_t actions;
        posix_spawnattr_t attributes;
        char irq[16];
        sigset_t none;
        int r;

        /* Through the shell, as irqbalance does, so that a script needs no #! line. */
        const char *argv[] = { "sh", "-c", "\"$0\" \"$@\"", script, question->device, FORMAT(irq, "%u", question->irq),
                               NULL };
        const char *environment[] = { "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", NULL };

        sigemptyset(&none);
        posix_spawn_file_actions_init(&actions);
        posix_spawnattr_init(&attributes);
        r = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
                ?: posix_spawnattr_setsigmask(&attributes, &none)
                ?: posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK)
                ?: posix_spawn(ret, "/bin/sh", &actions, &attributes, (char **) argv, (char **) environment);
        posix_spawn_file_actions_destroy(&actions);
        posix_spawnattr_destroy(&attributes);
        return -r;
}

/* Returns the script's exit status. */
static int run_script(Job *job, const char *script, const Question *question, char output[static OUTPUT_SIZE]) {
        usec_t deadline = now() + TIME_LIMIT;
        int pipe_ends[2], r, status;
        size_t size = 0;
        pid_t pid = -1;

        if (pipe2(pipe_ends, O_CLOEXEC) < 0)
                return negative_errno();
        _cleanup_close_ int input = pipe_ends[0];
        r = spawn(script, question, pipe_ends[1], &pid);
        close(pipe_ends[1]);
        if (r != 0)
                return r;

        for (bool open = true; size <= OUTPUT_MAX && now() < deadline && !job->manager->scripts.cancelled;) {
                if (!open && waitpid(pid, &status, WNOHANG) == pid) {
                        output[size] = '\0';
                        return WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
                }
                if (!open)
                        usleep(200);
                else if (poll(&(struct pollfd){ input, POLLIN }, 1, 100) > 0) {
                        ssize_t length = read(input, output + size, OUTPUT_SIZE - 1 - size);

                        open = length > 0;
                        size += MAX(length, 0);
                }
        }
        kill(-pid, SIGKILL);
        waitpid(pid, NULL, 0);
        if (size > OUTPUT_MAX)
                return -EFBIG;
        job->n_timeouts++;
        return -ETIME;
}

static void read_verdict(Job *job, char *output, ScriptVerdict *verdict) {
        bool banned = false;

        LINE_FOREACH(line, output) {
                char *value = line;
                const char *key = strip(strsep(&value, "="));
                uint64_t node;

                value = value ? strip(value) : line + strlen(line);
                if (strcaseeq(key, "ban") && parse_boolean(value) >= 0)
                        banned = parse_boolean(value);
                else if (strcaseeq(key, "balance_level") && (strcaseeq(value, "none") || strcaseeq(value, "core")))
                        verdict->level = strcaseeq(value, "none") ? LEVEL_NONE : LEVEL_CORE;
                else if (strcaseeq(key, "balance_level") && (strcaseeq(value, "package") || strcaseeq(value, "cache")))
                        verdict->level = LEVEL_WIDE;
                else if (strcaseeq(key, "numa_node") &&
                         (streq(value, "-1") || parse_unsigned(value, NODES_MAX - 1, &node) >= 0)) {
                        verdict->has_node = true;
                        verdict->node = (int) strtol(value, NULL, 10);
                } else if (key[0])
                        FORMAT(job->complaint, "printed '%.60s=%.60s', which is ignored", key, value);
        }
        if (banned)
                verdict->level = LEVEL_NONE;
}

static int list_scripts(const char *path, Strings *ret) {
        _cleanup_(root_done) Root folder = ROOT_CLOSED;
        _cleanup_(strings_done) Strings names = {};
        struct stat st;
        int r = root_open(&folder, path);

        if (r == -ENOTDIR)
                return strings_add(ret, path);
        r = r ?: root_list(&folder, &names, ".");
        FOREACH(name, names)
                if (root_stat(&folder, &st, "%s", *name) >= 0 && S_ISREG(st.st_mode) && (st.st_mode & S_IXUSR))
                        r = r ?: strings_addf(ret, "%s/%s", path, *name);
        return r;
}

static void run(void *userdata) {
        _cleanup_(strings_done) Strings scripts = {};
        Job *job = userdata;
        char output[OUTPUT_SIZE];
        int r = list_scripts(job->path, &scripts);

        if (r < 0)
                FORMAT(job->complaint, "cannot be run: %s", strerror(-r));
        FOREACH(question, job->questions)
                FOREACH(script, scripts) {
                        if (job->n_timeouts >= TIMEOUTS_MAX || job->manager->scripts.cancelled)
                                return;
                        r = run_script(job, *script, question, output);
                        if (r == 0) {
                                read_verdict(job, output, &question->verdict);
                                break;
                        }
                        /* Status 1 only says "not mine". */
                        if (r == -ETIME)
                                FORMAT(job->complaint, "did not finish within %d s, and was killed",
                                       (int) (TIME_LIMIT / USEC_PER_SEC));
                        else if (r == -EFBIG)
                                FORMAT(job->complaint, "printed more than the limit of %d bytes, and was killed",
                                       OUTPUT_MAX);
                        else if (r != 1)
                                FORMAT(job->complaint, "failed with status %d", r);
                }
}

static void finish(void *userdata) {
        _cleanup_(job_freep) Job *job = userdata;
        Manager *manager = job->manager;
        World *world = &manager->world;
        char message[1024];

        manager_schedule_pass(manager);
        if (manager->scripts.cancelled || !manager->coherent || !streq_ptr(job->path, world->irqbalance.flags.script))
                return;
        if (job->complaint[0])
                manager_say_once(manager, LOG_WARNING,
                                 FORMAT(message, "The policy script %s %s.", job->path, job->complaint));

        FOREACH(question, job->questions) {
                const Irq *irq = inventory_irq(&world->host.inventory, question->irq);

                if (!irq || irq->generation != question->generation)
                        continue;
                if (question->verdict.node >= 0 && !topology_node(&world->host.topology, question->verdict.node))
                        question->verdict.has_node = false;
                world_record(world, irq)->script = question->verdict;
        }
        world->state.changed = true;
        manager->cause = manager->ready ? CAUSE_RULES : CAUSE_START;
        /* Those who wait for the daemon to have acted must see the pass that follows from this. */
        (void) reconcile(manager);
}

int scripts_ask(Manager *manager) {
        _cleanup_(job_freep) Job *job = NULL;
        const World *world = &manager->world;
        int r;

        if (!world->irqbalance.flags.script || manager->scripts.job)
                return 0;
        job = calloc(1, sizeof(Job));
        if (!job || replace_string(&job->path, world->irqbalance.flags.script) < 0)
                return -ENOMEM;
        job->manager = manager;

        FOREACH(irq, world->host.inventory.irqs) {
                const IrqRecord *record = world_record(world, irq);
                Question question = { irq->number, irq->generation, "/sys", { .asked = true } };

                if (record->script.asked || record_mobility(record, irq) != MOBILITY_MOVABLE)
                        continue;
                if (irq->device->pci)
                        APPEND(question.device, "/bus/pci/devices/%s", irq->device->id);
                if (vector_append(&job->questions, question) < 0)
                        return -ENOMEM;
        }
        if (job->questions.n == 0)
                return 0;
        r = worker_start(&manager->scripts, manager->event, run, finish, job);
        if (r >= 0)
                job = NULL;
        return r;
}
