/* SPDX-License-Identifier: MIT */
/* Control groups, by their paths in the hierarchy: "/system.slice/nginx.service". The readers return FACT_*. */
#pragma once

#include "kernel/files.h"

/* The time in which some of a cgroup's threads waited for a CPU. */
typedef struct CpuPressure {
        usec_t total;
        double recent_share; /* Of about the last ten seconds. */
} CpuPressure;

/* Returns 1 if the threads of a process in it may be in different cgroups. */
int cgroup_read_threaded(const Kernel *kernel, const char *cgroup) _must_check_;
/* Whether any user's manager runs a unit of this name. */
int cgroup_find_user_unit(const Kernel *kernel, const char *unit) _must_check_;
int cgroup_read_cpu_time(const Kernel *kernel, const char *cgroup, usec_t *ret) _must_check_;
int cgroup_read_pressure(const Kernel *kernel, const char *cgroup, CpuPressure *ret) _must_check_;
/* For how long quotas have held it and the cgroups above it back, added up over them and their CPUs. */
int cgroup_read_throttled_time(const Kernel *kernel, const char *cgroup, usec_t *ret) _must_check_;

/* Steps through the units that PID 1 keeps the cgroup in, slices first. `*length` starts at 0, and
 * becomes the length of the unit's own path. */
bool cgroup_next_unit(const char *cgroup, size_t *length, char ret[static NAME_MAX + 1]);
bool cgroup_innermost_unit(const char *cgroup, char ret[static NAME_MAX + 1]);
/* The length of the path of the innermost of those slices, or 0. */
size_t cgroup_slice_length(const char *cgroup);
