/* SPDX-License-Identifier: MIT */
/* What workloads.c needs of services.c, which sorts processes into workloads. */
#pragma once

#include "workloads/workloads.h"

/* Its parent's lineages must be known. */
int services_match_process(Workloads *workloads, Process *process, const Process *parent);
/* Lists each workload's processes, and frees the workloads that have ended. */
int services_gather(Workloads *workloads);
CgroupInterest services_want_cgroup(const char *path, const void *workloads);
