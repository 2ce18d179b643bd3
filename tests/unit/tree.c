/* SPDX-License-Identifier: MIT */
#include <ftw.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "test.h"
#include "tree.h"

typedef struct Caller {
        void (*call)(void *userdata);
        void *userdata;
        atomic_int tid;
        atomic_bool returned;
} Caller;

int tree_setup(void **state) {
        char path[] = P_tmpdir "/numatune-test-XXXXXX";

        return mkdtemp(path) ? kernel_open(path, (Kernel **) state) : -1;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk) {
        return remove(path);
}

int tree_teardown(void **state) {
        _cleanup_(kernel_unrefp) Kernel *kernel = *state;

        spare_descriptors(-1);
        return nftw(kernel_root(kernel), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void tree_put(const Kernel *kernel, const char *text, const char *format, ...) {
        char path[PATH_MAX];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(path, sizeof(path), format, arguments);
        va_end(arguments);
        assert_int_equal(kernel_replace_file(kernel, path, text), 0);
}

void tree_link(const Kernel *kernel, const char *path, const char *target) {
        char full[PATH_MAX];

        assert_int_equal(
                kernel_make_directory(kernel, FORMAT(full, "%.*s", (int) (last_component(path) - path - 1), path)), 0);
        assert_int_equal(symlink(target, FORMAT(full, "%s/%s", kernel_root(kernel), path)), 0);
}

static void *run_caller(void *userdata) {
        Caller *caller = userdata;

        caller->tid = gettid();
        caller->call(caller->userdata);
        caller->returned = true;
        return NULL;
}

/* How often one of this process's threads has gone to sleep. */
static uint64_t count_sleeps(pid_t tid) {
        _cleanup_(kernel_unrefp) Kernel *machine = NULL;
        char status[4096];

        assert_int_equal(kernel_open(NULL, &machine), 0);
        assert_true(kernel_read_value(machine, status, sizeof(status), "proc/self/task/%d/status", tid) >= 0);
        return text_value(status, "voluntary_ctxt_switches:");
}

void tree_assert_blocks(const Kernel *kernel, const char *marker, void (*call)(void *userdata), void *userdata) {
        Caller caller = { call, userdata };
        pthread_t thread;
        bool waited;

        tree_put(kernel, "", "%s", marker);
        assert_int_equal(pthread_create(&thread, NULL, run_caller, &caller), 0);
        while (!caller.returned && count_sleeps(caller.tid) < 10)
                usleep(USEC_PER_MSEC);
        waited = !caller.returned;
        assert_int_equal(kernel_remove(kernel, marker, 0), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
        assert_true(waited);
}

void spare_descriptors(int n) {
        struct rlimit limit;
        int end = 0;

        assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
        for (int unused = 0; unused < n; end++)
                unused += fcntl(end, F_GETFD) < 0;
        limit.rlim_cur = n < 0 ? limit.rlim_max : (rlim_t) end;
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}
