/* SPDX-License-Identifier: MIT */
/* oom-reconcile ROOT: fails each allocation of a reconcile pass in turn.
 *
 * Every round runs in a child, on the tree as it first was. The child fails one allocation, runs a
 * second pass to recover, and reverts. It must not crash or leak, and the tree must end as it began. */

#include <sys/wait.h>

#include "manager.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's own allocator */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *pointer, size_t size);
void __libc_free(void *pointer);
/* NOLINTEND(bugprone-reserved-identifier) */

#define NO_MORE_ALLOCATIONS 77

static long countdown, n_live;

static bool fails(void) {
        if (countdown == 0 || --countdown > 0)
                return false;
        errno = ENOMEM;
        return true;
}

static void *count(void *pointer) {
        n_live += !!pointer;
        return pointer;
}

void *malloc(size_t size) {
        return fails() ? NULL : count(__libc_malloc(size));
}

void *calloc(size_t n, size_t size) {
        return fails() ? NULL : count(__libc_calloc(n, size));
}

void *realloc(void *pointer, size_t size) {
        return !pointer ? malloc(size) : fails() ? NULL : __libc_realloc(pointer, size);
}

void free(void *pointer) {
        n_live -= !!pointer;
        __libc_free(pointer);
}

static uint64_t digest_affinities(const Manager *manager) {
        uint64_t digest = 0;
        char text[256];

        FOREACH(irq, manager->world.host.inventory.irqs) {
                (void) root_read_value(&manager->world.host.root, text, sizeof(text), "proc/irq/%u/smp_affinity_list",
                                       irq->number);
                for (const char *p = text; *p; p++)
                        digest = digest * 31 + (unsigned char) *p;
        }
        return digest;
}

/* Returns the digest of the affinities once they are placed, or 0 after any other failure. */
static uint64_t round_trip(const char *root, long failing, uint64_t *reverted, bool *reached) {
        _cleanup_(manager_done) Manager manager = MANAGER_CLOSED;
        _cleanup_(json_object_putp) json_object *report = NULL;
        uint64_t placed;

        if (manager_open(&manager, &(Options){ .root = root, .oneshot = true }) < 0 ||
            manager_update_mode(&manager) < 0)
                return 0;
        countdown = failing;
        if (reconcile(&manager) >= 0 && manager.coherent)
                (void) report_build(&manager.world, &manager.status, true, &report);
        *reached = TAKE(countdown, 0) == 0;

        if (reconcile(&manager) < 0)
                return 0;
        placed = digest_affinities(&manager);
        if (reconcile_revert(&manager) < 0)
                return 0;
        *reverted = digest_affinities(&manager);
        return placed;
}

int main(int argc, char *argv[]) {
        uint64_t placed, original = 0;
        bool reached;

        /* This also lets the libraries make their one-time allocations. */
        if (argc != 2 || !freopen("/dev/null", "w", stderr) || setvbuf(stderr, NULL, _IONBF, 0) != 0 ||
            !(placed = round_trip(argv[1], 0, &original, &reached)) || placed == original)
                return EXIT_FAILURE;

        for (long failing = 1, repeated = 0;; failing++) {
                pid_t child = fork();
                int status;

                if (child == 0) {
                        long before = n_live;
                        uint64_t reverted = 0;
                        bool recovered = round_trip(argv[1], failing, &reverted, &reached) == placed;

                        _exit(!recovered             ? 2
                              : reverted != original ? 3
                              : n_live != before     ? 4
                              : reached              ? 0
                                                     : NO_MORE_ALLOCATIONS);
                }
                if (child < 0 || waitpid(child, &status, 0) < 0)
                        return EXIT_FAILURE;
                if (WIFEXITED(status) && WEXITSTATUS(status) == NO_MORE_ALLOCATIONS) {
                        printf("%ld allocations\n", failing - 1);
                        return EXIT_SUCCESS;
                }
                /* A leak on an error path shows every time. Rarely the count is off once, for no known cause. */
                if (WIFEXITED(status) && WEXITSTATUS(status) == 4 && repeated != failing)
                        repeated = failing--;
                else if (status != 0) {
                        printf("allocation %ld: %s\n", failing,
                               WIFSIGNALED(status)        ? "crash"
                               : WEXITSTATUS(status) == 2 ? "no recovery"
                               : WEXITSTATUS(status) == 3 ? "inexact revert"
                                                          : "leak");
                        return EXIT_FAILURE;
                }
        }
}
