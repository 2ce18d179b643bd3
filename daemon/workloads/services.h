/* SPDX-License-Identifier: MIT */
/* What the rest of this folder needs of services.c, which sorts processes into workloads. */
#pragma once

#include "workloads/workloads.h"

/* Its parent's lineages must be known. */
int services_match_process(Workloads *workloads, Process *process, const Process *parent);
/* Has the next refresh hold every process against the rules. */
void services_match_again(Workloads *workloads);
int services_ensure_unit(Workloads *workloads, Service *service, const char *unit, Workload **ret);
/* Lists each workload's processes, and frees the workloads that have ended. */
int services_gather(Workloads *workloads);
CgroupInterest services_want_cgroup(const char *path, const void *workloads);
