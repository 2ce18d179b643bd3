/* SPDX-License-Identifier: MIT */
/* A service for the lab. It takes words that each do one thing, then sleeps:
 *
 *   thread=NAME   start a thread, which names itself       spin=N     start N busy threads
 *   pin=CPU       start a thread that pins itself          idle=N     start N sleeping threads
 *   private=MB    fill private memory                      shared=MB  fill shared memory
 *   pause         wait for SIGUSR1 before going on         touch      keep writing to the private memory
 */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define STACK_SIZE ((size_t) 64 << 10)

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

static char *fill(size_t size, int flags) {
        char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

        if (memory == MAP_FAILED)
                abort();
        for (size_t offset = 0; offset < size; offset += 4096)
                memory[offset] = 1;
        return memory;
}

int main(int argc, char *argv[]) {
        volatile char *memory = NULL;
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
                else if (strcmp(word, "pause") == 0)
                        sigwait(&go, &signal);
                else if (strcmp(word, "touch") == 0 && memory)
                        for (;;)
                                memory[0]++;
                else
                        return EXIT_FAILURE;
        }
        idle(NULL);
}
