/* SPDX-License-Identifier: MIT */
/* Processes, threads and cgroups. A process or thread is its id together with its start time. */
#pragma once

#include <sys/types.h>

#include "base/root.h"

#define COMM_LENGTH 15

typedef VECTOR(pid_t) Pids;

/* What /proc/PID/stat says. */
typedef struct Stat {
        pid_t id, parent;
        uint64_t start;     /* clock ticks since boot */
        uint64_t cpu_ticks; /* its own and its reaped children's */
        uint64_t resident;  /* bytes */
        char name[32];
        bool kernel, running, zombie;
} Stat;

int stat_parse(const char *text, Stat *ret);
int process_read(const Root *root, pid_t pid, Stat *ret);
int thread_read(const Root *root, pid_t pid, pid_t tid, Stat *ret);
int thread_read_affinity(const Root *root, pid_t pid, pid_t tid, Set *ret);
/* Its path in the unified hierarchy, or else in systemd's; "/" where there is neither. */
int process_read_cgroup(const Root *root, pid_t pid, char ret[static PATH_MAX]);
/* Resident bytes and huge pages, which `Stat.resident` leaves out. */
uint64_t process_read_footprint(const Root *root, pid_t pid);

/* Both are sorted. */
int processes_list(const Root *root, Pids *ret);
int threads_list(const Root *root, pid_t pid, Pids *ret);
void pids_done(Pids *pids);
int pid_compare(const void *a, const void *b);

/* The CPUs or nodes that a cpuset leaves to the cgroup; -ENOENT if none narrows them. `what` is "cpus" or "mems". */
int cgroup_read_cpuset(const Root *root, const char *cgroup, const char *what, Set *ret);
int cgroup_read_cpu_time(const Root *root, const char *cgroup, uint64_t *ret_usec);
/* The share of the last ten seconds in which some of its threads waited for a CPU, or -1. */
double cgroup_read_pressure(const Root *root, const char *cgroup);
bool cgroup_contains(const char *outer, const char *inner);
/* Steps through the units that PID 1 keeps the cgroup in, slices first. `*length` starts at 0, and
 * becomes the length of the unit's own path. */
bool cgroup_next_unit(const char *cgroup, size_t *length, char ret[static NAME_MAX + 1]);
