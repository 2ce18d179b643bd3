/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "machine.h"

#define CPU_DIR "sys/devices/system/cpu"
#define NODE_DIR "sys/devices/system/node"
/* The daemon reads the real clock once before ours can be set, and must not see time run backwards. */
#define BOOT_TIME (1000000 * USEC_PER_HOUR)

void tell(const Machine *machine, const char *format, ...) {
        char line[512];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(line, sizeof(line), format, arguments);
        va_end(arguments);
        fprintf(stderr, "%8.3f  %s\n", (double) (machine->time - BOOT_TIME) / USEC_PER_SEC, line);
}

void fail(const char *format, ...) {
        va_list arguments;

        fputs("FAILED: ", stderr);
        va_start(arguments, format);
        vfprintf(stderr, format, arguments);
        va_end(arguments);
        fputs(".\n", stderr);
        _exit(EXIT_FAILURE);
}

char *mask_format(Mask mask, char buffer[static 32]) {
        char list[SET_TEXT_MAX];

        return text_format(buffer, 32, "%s", set_format_list((Set){ { mask } }, list));
}

static void make_parents(const Machine *machine, const char *path) {
        for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
                if (mkdirat(machine->fd, PATH("%.*s", (int) (slash - path), path), 0755) < 0 && errno != EEXIST)
                        fail("cannot make the folder of %s: %s", path, strerror(errno));
}

void file_put(const Machine *machine, const char *path, const char *format, ...) {
        const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
        _cleanup_close_ int fd = openat(machine->fd, path, flags, 0644);
        char text[2048];
        va_list arguments;

        if (fd < 0) {
                make_parents(machine, path);
                fd = openat(machine->fd, path, flags, 0644);
        }
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        if (fd < 0 || write(fd, text, strlen(text)) < 0)
                fail("cannot write %s: %s", path, strerror(errno));
}

void file_link(const Machine *machine, const char *path, const char *target) {
        make_parents(machine, path);
        if (symlinkat(target, machine->fd, path) < 0)
                fail("cannot link %s: %s", path, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk) {
        return remove(path);
}

void file_remove(const Machine *machine, const char *path) {
        char full[PATH_MAX];

        if (nftw(FORMAT(full, "%s/%s", machine->root, path), remove_entry, 8, FTW_DEPTH | FTW_PHYS) < 0 &&
            errno != ENOENT)
                fail("cannot remove %s: %s", path, strerror(errno));
}

Mask file_get_mask(const Machine *machine, const char *path, const char *key) {
        _cleanup_close_ int fd = openat(machine->fd, path, O_RDONLY | O_CLOEXEC);
        char text[512] = "";
        Set set = {};

        if (fd >= 0 && read(fd, text, sizeof(text) - 1) < 0)
                fail("cannot read %s: %s", path, strerror(errno));
        LINE_FOREACH(line, text)
                if (startswith(line, key) && set_parse_list(strip(line + strlen(key)), &set) < 0)
                        fail("%s has a bad list", path);
        return (Mask) set.words[0];
}

static void build_node(const Machine *machine, int node) {
        file_put(machine, PATH(NODE_DIR "/node%d/cpulist", node), "%s\n", LIST(NODE_CPUS(node)));
        file_put(machine, PATH(NODE_DIR "/node%d/cpumap", node), "%02x\n", NODE_CPUS(node));
        file_put(machine, PATH(NODE_DIR "/node%d/meminfo", node),
                 "Node %d MemTotal: 67108864 kB\nNode %d MemFree: 33554432 kB\n", node, node);

        for (int cpu = 4 * node; cpu < 4 * node + 4; cpu++) {
                file_put(machine, PATH(CPU_DIR "/cpu%d/topology/thread_siblings", cpu), "%02x\n",
                         CPUS(cpu & ~1, cpu | 1));
                file_put(machine, PATH(CPU_DIR "/cpu%d/topology/core_siblings", cpu), "%02x\n", NODE_CPUS(node));
        }
}

static void build_nic(const Machine *machine, int node) {
        char address[16], folder[64];

        FORMAT(address, "0000:10:00.%d", node);
        FORMAT(folder, "devices/pci0000:00/%s", address);
        file_put(machine, PATH("sys/%s/class", folder), "0x020000\n");
        file_put(machine, PATH("sys/%s/numa_node", folder), "%d\n", node);
        file_put(machine, PATH("sys/%s/net/eth%d/ifindex", folder, node), "%d\n", node + 2);
        file_link(machine, PATH("sys/%s/net/eth%d/device", folder, node), PATH("../../../%s", address));
        file_link(machine, PATH("sys/bus/pci/devices/%s", address), PATH("../../../%s", folder));
        file_link(machine, PATH("sys/class/net/eth%d", node), PATH("../../%s/net/eth%d", folder, node));
}

void machine_build(Machine *machine, const char *root) {
        *machine = (Machine){ root, open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) };
        if (machine->fd < 0)
                fail("cannot open %s: %s", root, strerror(errno));

        file_put(machine, CPU_DIR "/possible", "%s\n", LIST(ALL_CPUS));
        file_put(machine, "sys/devices/virtual/net/bond0/bonding/mode", "active-backup 1\n");
        file_link(machine, "sys/class/net/bond0", "../../devices/virtual/net/bond0");
        for (int node = 0; node < N_NODES; node++) {
                build_node(machine, node);
                build_nic(machine, node);
        }
}

void machine_boot(Machine *machine) {
        machine->time = BOOT_TIME + USEC_PER_SEC;
        file_remove(machine, "proc");
        file_remove(machine, "run");
        machine_set_online(machine, ALL_CPUS);
        machine_fail_over(machine, 1);
}

void machine_set_online(Machine *machine, Mask online) {
        machine->online = online;
        file_put(machine, CPU_DIR "/online", "%s\n", LIST(online));
        file_put(machine, "sys/fs/cgroup/cpuset.cpus.effective", "%s\n", LIST(online));
}

void machine_fail_over(Machine *machine, int node) {
        machine->active_node = node;
        file_put(machine, "sys/class/net/bond0/bonding/active_slave", "eth%d\n", node);
}

uint64_t machine_ticks(const Machine *machine) {
        return (machine->time - BOOT_TIME) / USEC_PER_TICK;
}
