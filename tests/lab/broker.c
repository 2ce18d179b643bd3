/* SPDX-License-Identifier: MIT */
/* A service for the lab. It takes words that each do one thing, then sleeps:
 *
 *   thread=NAME   start a thread, which names itself       spin=N     start N busy threads
 *   pin=CPU       start a thread that pins itself          idle=N     start N sleeping threads
 *   private=MB    fill private memory                      shared=MB  fill shared memory
 *   pause         wait for SIGUSR1 before going on         touch      keep writing to the private memory
 *   name=NAME     rename the process                       fork=NAME  fork a child that sleeps
 *   daemonize     fork twice, and let both parents exit    churn      keep starting short-lived threads
 *   huge=MB       fill private memory that starts in the middle of a transparent huge page
 *   await-move    wait until the private memory is halfway to another node
 *
 * These act on the private memory that was filled last. NODES is a mask, in decimal:
 *
 *   interleave=NODES   mbind() it, and fill it again       lock       mlock() it
 *   demote=NODES       move it there, under no policy      hold=MB    keep the page at this offset from moving
 *
 * These call set_mempolicy():
 *
 *   prefer=NODES       in the main thread                  thread-prefers=NODES   in a new one
 *
 * With a FILE on a frozen filesystem, these hold one of the kernel's locks until the thaw:
 *
 *   hold-memory-lock=FILE    that of this process's mappings
 *   hold-network-lock=FILE   that of all network configuration (RTNL)
 */

#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/mempolicy.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define STACK_SIZE ((size_t) 64 << 10)
#define HUGE_PAGE ((size_t) 2 << 20)
#define MASK_BITS 64

static void *idle(void *name) {
        if (name)
                prctl(PR_SET_NAME, name);
        for (;;)
                pause();
        return NULL;
}

static void *pin(void *cpu) {
        cpu_set_t set;

        CPU_ZERO(&set);
        CPU_SET(strtoul(cpu, NULL, 10), &set);
        sched_setaffinity(0, sizeof(set), &set);
        return idle("pinned");
}

static void *spin(void *unused) {
        for (volatile unsigned i = 0; true; i++)
                ;
        return NULL;
}

static void start(void *(*function)(void *), char *argument, unsigned long n) {
        pthread_attr_t attributes;
        pthread_t thread;

        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        while (n-- > 0)
                if (pthread_create(&thread, &attributes, function, argument) != 0)
                        abort();
}

static void touch_pages(char *memory, size_t size) {
        for (size_t offset = 0; offset < size; offset += 4096)
                memory[offset] = 1;
}

static char *fill(size_t size, int flags) {
        char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

        if (memory == MAP_FAILED)
                abort();
        touch_pages(memory, size);
        return memory;
}

static char *fill_huge(size_t size) {
        char *room = mmap(NULL, size + 2 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        char *memory = room + HUGE_PAGE - (uintptr_t) room % HUGE_PAGE + HUGE_PAGE / 2;

        if (room == MAP_FAILED || mprotect(memory, size, PROT_READ | PROT_WRITE) < 0 ||
            madvise(memory, size, MADV_HUGEPAGE) < 0)
                abort();
        touch_pages(memory, size);
        return memory;
}

static void bind_memory(char *memory, size_t size, int mode, unsigned long nodes) {
        if (syscall(SYS_mbind, memory, size, mode, &nodes, MASK_BITS, MPOL_MF_MOVE) < 0)
                abort();
}

/* mbind() leaves a page that is on any of the nodes, so they are all made anew. */
static void interleave(char *memory, size_t size, unsigned long nodes) {
        bind_memory(memory, size, MPOL_INTERLEAVE, nodes);
        if (madvise(memory, size, MADV_DONTNEED) < 0)
                abort();
        touch_pages(memory, size);
}

static void demote(char *memory, size_t size, unsigned long nodes) {
        bind_memory(memory, size, MPOL_BIND, nodes);
        if (syscall(SYS_mbind, memory, size, MPOL_DEFAULT, NULL, 0, 0) < 0)
                abort();
}

static void prefer(unsigned long nodes) {
        if (syscall(SYS_set_mempolicy, MPOL_PREFERRED, &nodes, MASK_BITS) < 0)
                abort();
}

static void *prefer_and_idle(void *nodes) {
        prefer(strtoul(nodes, NULL, 10));
        return idle("prefers");
}

/* The pipe keeps a reference to the page, as a device would. */
static void hold_page(char *page) {
        int ends[2];

        if (pipe(ends) < 0 || vmsplice(ends[1], &(struct iovec){ page, 1 }, 1, 0) != 1)
                abort();
}

static void lock(char *memory, size_t size) {
        if (mlock(memory, size) < 0)
                abort();
}

static void fork_child(char *name) {
        pid_t pid = fork();

        if (pid < 0)
                abort();
        if (pid == 0)
                idle(name);
}

static void daemonize(void) {
        for (int i = 0; i < 2; i++)
                if (daemon(true, true) < 0)
                        abort();
}

static void *nap(void *unused) {
        sleep(2);
        return NULL;
}

static void churn(void) {
        pthread_t thread;

        while (pthread_create(&thread, NULL, nap, NULL) == 0)
                pthread_join(thread, NULL);
        abort();
}

static int node_of(volatile char *address) {
        int node;

        if (syscall(SYS_get_mempolicy, &node, NULL, 0, address, MPOL_F_NODE | MPOL_F_ADDR) < 0)
                abort();
        return node;
}

static void await_move(volatile char *address) {
        int first = node_of(address);

        while (node_of(address) == first)
                usleep(5000);
}

static void *map_file(const char *path) {
        int fd = open(path, O_RDWR | O_CLOEXEC);
        void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

        if (page == MAP_FAILED)
                abort();
        close(fd);
        return page;
}

static void *store(void *page) {
        (*(volatile char *) page)++;
        return NULL;
}

/* The store sleeps in its page fault, with the mapping locked for reading. A change of that mapping then
 * queues for the lock, and all later readers queue behind it. */
static void hold_memory_lock(const char *path) {
        void *page = map_file(path);
        pthread_t thread;

        if (pthread_create(&thread, NULL, store, page) != 0)
                abort();
        for (bool dump = false; pthread_tryjoin_np(thread, NULL) != 0; dump = !dump)
                madvise(page, 4096, dump ? MADV_DODUMP : MADV_DONTDUMP);
}

/* The kernel writes the answer to an ethtool request while it holds the lock. A frozen file cannot be given a
 * request, so that lies at the end of an ordinary page, and the rest of the answer falls into the file. */
static void hold_network_lock(const char *path) {
        char *pages = fill(2 * 4096UL, MAP_PRIVATE);
        struct ifreq request = { .ifr_name = "mgmt", .ifr_data = pages + 4096 - sizeof(__u32) };

        memcpy(request.ifr_data, &(__u32){ ETHTOOL_GLINK }, sizeof(__u32));
        if (mremap(map_file(path), 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, pages + 4096) == MAP_FAILED ||
            ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCETHTOOL, &request) < 0)
                abort();
}

int main(int argc, char *argv[]) {
        char *memory = NULL;
        size_t size = 0;
        sigset_t go;
        int signal;

        sigemptyset(&go);
        sigaddset(&go, SIGUSR1);
        sigprocmask(SIG_BLOCK, &go, NULL);

        for (int i = 1; i < argc; i++) {
                char *value = argv[i];
                const char *word = strsep(&value, "=");
                unsigned long n = value ? strtoul(value, NULL, 10) : 0;

                if (strcmp(word, "thread") == 0)
                        start(idle, value, 1);
                else if (strcmp(word, "pin") == 0)
                        start(pin, value, 1);
                else if (strcmp(word, "spin") == 0)
                        start(spin, NULL, n);
                else if (strcmp(word, "idle") == 0)
                        start(idle, NULL, n);
                else if (strcmp(word, "private") == 0)
                        memory = fill(size = n << 20, MAP_PRIVATE);
                else if (strcmp(word, "shared") == 0)
                        fill(n << 20, MAP_SHARED);
                else if (strcmp(word, "huge") == 0)
                        memory = fill_huge(size = n << 20);
                else if (strcmp(word, "interleave") == 0 && memory)
                        interleave(memory, size, n);
                else if (strcmp(word, "demote") == 0 && memory)
                        demote(memory, size, n);
                else if (strcmp(word, "lock") == 0 && memory)
                        lock(memory, size);
                else if (strcmp(word, "hold") == 0 && memory)
                        hold_page(memory + (n << 20));
                else if (strcmp(word, "prefer") == 0)
                        prefer(n);
                else if (strcmp(word, "thread-prefers") == 0 && value)
                        start(prefer_and_idle, value, 1);
                else if (strcmp(word, "pause") == 0)
                        sigwait(&go, &signal);
                else if (strcmp(word, "name") == 0)
                        prctl(PR_SET_NAME, value);
                else if (strcmp(word, "fork") == 0)
                        fork_child(value);
                else if (strcmp(word, "daemonize") == 0)
                        daemonize();
                else if (strcmp(word, "churn") == 0)
                        churn();
                else if (strcmp(word, "await-move") == 0 && memory)
                        await_move(memory + size / 2);
                else if (strcmp(word, "hold-memory-lock") == 0 && value)
                        hold_memory_lock(value);
                else if (strcmp(word, "hold-network-lock") == 0 && value)
                        hold_network_lock(value);
                else if (strcmp(word, "touch") == 0 && memory)
                        for (;;)
                                (*(volatile char *) memory)++;
                else
                        return EXIT_FAILURE;
        }
        idle(NULL);
}
