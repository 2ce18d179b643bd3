/* SPDX-License-Identifier: MIT */
/* starve-reconcile allocations|files ROOT: fails each allocation, or each opening of a file, in turn.
 *
 * Every round runs in a child, on the tree as it first was. The child has one failure in a reload, a
 * pass, a report or a revert, and does that again. It must not crash, leak, forget a process or move
 * anything to a wrong place, and the tree must end as it began. */

#include <hwloc.h>
#include <sys/wait.h>

#include "manager.h"
#include "status/json.h"

#define IRQS_MAX 64

typedef enum Outcome {
        RECOVERED,
        NOTHING_FAILED,
        WRONG_MOVE,
        NO_RECOVERY,
        INEXACT_REVERT,
        LEAK,
        N_OUTCOMES,
} Outcome;

/* The host as the tree's files have it, and what the daemon must not forget. */
typedef struct Picture {
        char affinities[IRQS_MAX][32];
        char steering[32];
        size_t n_members, n_registrations;
} Picture;

static enum {
        ALLOCATIONS,
        FILES
} scarce;
static long countdown, n_live;
static bool spared;

static bool fails(unsigned resource) {
        if (resource != scarce || spared || countdown == 0 || --countdown > 0)
                return false;
        errno = resource == FILES ? ENFILE : ENOMEM;
        return true;
}

static void *count(void *pointer) {
        n_live += !!pointer;
        return pointer;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's own allocator, and the linker's --wrap */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *pointer, size_t size);
void __libc_free(void *pointer);
typeof(open) __wrap_open64;
typeof(openat) __real_openat64, __wrap_openat64;
typeof(pthread_create) __wrap_pthread_create;
typeof(pthread_join) __wrap_pthread_join;
typeof(hwloc_topology_init) __real_hwloc_topology_init, __wrap_hwloc_topology_init;
typeof(hwloc_topology_load) __real_hwloc_topology_load, __wrap_hwloc_topology_load;

void *malloc(size_t size) {
        return fails(ALLOCATIONS) ? NULL : count(__libc_malloc(size));
}

void *calloc(size_t n, size_t size) {
        return fails(ALLOCATIONS) ? NULL : count(__libc_calloc(n, size));
}

void *realloc(void *pointer, size_t size) {
        return !pointer ? malloc(size) : fails(ALLOCATIONS) ? NULL : __libc_realloc(pointer, size);
}

void free(void *pointer) {
        n_live -= !!pointer;
        __libc_free(pointer);
}

int __wrap_openat64(int folder, const char *path, int flags, ...) {
        return fails(FILES) ? -1 : __real_openat64(folder, path, flags, 0644);
}

int __wrap_open64(const char *path, int flags, ...) {
        return __wrap_openat64(AT_FDCWD, path, flags);
}

/* A worker does its job at once, so that every round has one order and the counts have no race. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *job) {
        run(job);
        return 0;
}

int __wrap_pthread_join(pthread_t thread, void **ret) {
        return 0;
}

/* hwloc does not check all of its own allocations, so each of these calls fails whole or not at all. */
#define WHOLE_OR_NOT(call)                 \
        ({                                 \
                int r_ = -1;               \
                if (!fails(ALLOCATIONS)) { \
                        spared = true;     \
                        r_ = (call);       \
                        spared = false;    \
                }                          \
                r_;                        \
        })

int __wrap_hwloc_topology_init(hwloc_topology_t *topology) {
        return WHOLE_OR_NOT(__real_hwloc_topology_init(topology));
}

int __wrap_hwloc_topology_load(hwloc_topology_t topology) {
        return WHOLE_OR_NOT(__real_hwloc_topology_load(topology));
}
/* NOLINTEND(bugprone-reserved-identifier) */

static Picture take_picture(const Manager *manager) {
        const Kernel *kernel = manager->world.host.kernel;
        Picture picture = { .n_members = manager->world.state.members.all.n,
                            .n_registrations = manager->world.state.registrations.n };

        spared = true;
        for (unsigned irq = 0; irq < IRQS_MAX; irq++)
                if (kernel_read_value(kernel, picture.affinities[irq], sizeof(picture.affinities[irq]),
                                      "proc/irq/%u/smp_affinity_list", irq) < 0)
                        abort();
        if (kernel_read_value(kernel, picture.steering, sizeof(picture.steering),
                              "sys/class/net/eth1/queues/tx-0/xps_cpus") < 0)
                abort();
        spared = false;
        return picture;
}

/* Whether every setting is as in one of the two pictures. */
static bool is_between(Picture picture, const Picture *a, const Picture *b) {
        for (unsigned irq = 0; irq < IRQS_MAX; irq++)
                if (!streq(picture.affinities[irq], a->affinities[irq]) &&
                    !streq(picture.affinities[irq], b->affinities[irq]))
                        return false;
        return streq(picture.steering, a->steering) || streq(picture.steering, b->steering);
}

static int pass(Manager *manager) {
        _cleanup_(status_unrefp) const Status *status = NULL;
        _cleanup_(json_object_putp) json_object *document = NULL;
        World *world = &manager->world;
        int r;

        world->stale = STALE_ALL;
        status_cache_invalidate(&manager->cache);
        r = world_reload_rules(world);
        if (r < 0)
                return r;
        r = reconcile(manager);
        if (r < 0)
                return r;
        r = status_cache_get(&manager->cache, STATUS_FULL, &status);
        if (r < 0)
                return r;
        return status_to_json(status, STATUS_FULL, &document);
}

/* Without a failure, this fills the pictures in. */
static Outcome round_trip(const char *root, long failing, Picture *original, Picture *placed) {
        _cleanup_(manager_done) Manager manager = MANAGER_CLOSED;
        Picture picture;

        if (manager_open(&manager, &(Options){ .root = root, .oneshot = true }) < 0 ||
            manager_update_mode(&manager) < 0)
                return NO_RECOVERY;
        if (failing == 0)
                *original = take_picture(&manager);

        countdown = failing;
        (void) pass(&manager);
        if (failing == 0)
                *placed = take_picture(&manager);
        if (!is_between(take_picture(&manager), original, placed))
                return WRONG_MOVE;

        spared = true;
        (void) pass(&manager);
        spared = false;
        picture = take_picture(&manager);
        if (!is_between(picture, placed, placed) || picture.n_members != placed->n_members ||
            picture.n_registrations != placed->n_registrations)
                return NO_RECOVERY;

        /* A revert may fail, but must say so. */
        if (reconcile_revert(&manager) < 0 || manager.n_failed > 0 || manager.status.store_error < 0)
                (void) reconcile_revert(&manager);
        if (!is_between(take_picture(&manager), original, original))
                return INEXACT_REVERT;
        return TAKE(countdown, 0) > 0 ? NOTHING_FAILED : RECOVERED;
}

int main(int argc, char *argv[]) {
        static const char *const complaints[N_OUTCOMES] = { [WRONG_MOVE] = "wrong move",
                                                            [NO_RECOVERY] = "no recovery",
                                                            [INEXACT_REVERT] = "inexact revert",
                                                            [LEAK] = "leak" };
        Picture original, placed;

        /* The first round also lets the libraries make their one-time allocations. */
        if (argc != 3 || !freopen("/dev/null", "w", stderr) || setvbuf(stderr, NULL, _IONBF, 0) != 0 ||
            round_trip(argv[2], 0, &original, &placed) != RECOVERED || is_between(placed, &original, &original))
                return EXIT_FAILURE;
        scarce = streq(argv[1], "files") ? FILES : ALLOCATIONS;

        for (long failing = 1;; failing++) {
                pid_t child = fork();
                int status;

                if (child == 0) {
                        long before = n_live;
                        Outcome outcome = round_trip(argv[2], failing, &original, &placed);

                        _exit(outcome == RECOVERED && n_live != before ? LEAK : (int) outcome);
                }
                if (child < 0 || waitpid(child, &status, 0) < 0)
                        return EXIT_FAILURE;
                if (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED) {
                        printf("%ld failures\n", failing - 1);
                        return EXIT_SUCCESS;
                }
                if (status != 0) {
                        printf("failure %ld: %s\n", failing,
                               WIFEXITED(status) ? complaints[WEXITSTATUS(status)] : "crash");
                        return EXIT_FAILURE;
                }
        }
}
