/* SPDX-License-Identifier: MIT */
/* The readers that parse as they read. Every file that they open holds the input. */

#include <sys/mman.h>

#include "fuzz.h"
#include "host/interrupts.h"
#include "host/route.h"
#include "host/stack.h"
#include "host/units.h"

static int input = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap */
typeof(openat) __real_openat64, __wrap_openat64;

int __wrap_openat64(int folder, const char *path, int flags, ...) {
        if (input < 0)
                return __real_openat64(folder, path, flags);
        if (flags & O_DIRECTORY) {
                errno = ENOENT;
                return -1;
        }
        require(lseek(input, 0, SEEK_SET) == 0);
        return dup(input);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void read_machine(const Host *host) {
        _cleanup_(strings_done) Strings links = {};
        _cleanup_(found_done) Found found = {};
        uint32_t local, remote;
        Isolation isolation;
        NodeMemory memory;

        require(isolation_read(&host->root, &host->topology, &isolation) >= 0 &&
                set_within(isolation.unscheduled, isolation.isolcpus));
        require(node_memory_read(&host->root, 0, &memory) >= 0 && memory.foreign_share <= 1);
        require(route_find_links(&host->root, "192.0.2.1", &links) >= 0 && links.n <= 1);
        require(stack_find_file(host, "/", &found) >= 0);
        (void) irq_read_served(&host->root, &host->topology, &(Irq){}, &host->topology.online, &local, &remote);
}

static void read_service(const Root *root) {
        _cleanup_(survey_done) Survey survey = {};
        const char *own_placement;
        char cgroup[PATH_MAX];
        uint64_t usec;
        Set cpus;

        require(process_read_cgroup(root, 2, cgroup) >= 0 && cgroup[0] == '/');
        require(survey_add_process(&survey, root, 2) >= 0 && survey_add_cgroup(&survey, root, "/a") >= 0);
        require(unit_read_own_placement(root, "a.service", &own_placement) >= 0);
        (void) thread_read_affinity(root, 2, 2, &cpus);
        (void) process_read_footprint(root, 2);
        (void) cgroup_read_cpuset(root, cgroup, "cpus", &cpus);
        (void) cgroup_read_cpu_time(root, "/a", &usec);
        (void) cgroup_read_pressure(root, "/a");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(host_done) Host host = HOST_CLOSED;

        input = memfd_create("input", MFD_CLOEXEC);
        require(input >= 0 && write(input, data, size) == (ssize_t) size && root_open(&host.root, P_tmpdir) >= 0);
        fixture_topology(&host.topology, 2, 1, 2, 2);
        read_machine(&host);
        read_service(&host.root);
        close(TAKE_FD(input));
        return 0;
}
