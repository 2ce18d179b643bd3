/* SPDX-License-Identifier: MIT */
/* The CPUs that the kernel has been told to keep quiet. */
#pragma once

#include "host/topology.h"

typedef struct Isolation {
        Set isolcpus;    /* with any flag */
        Set unscheduled; /* the part of isolcpus= that the scheduler does not balance */
        Set nohz_full;
        Set outside_default; /* not in default_smp_affinity */
        Set partitions;      /* in an isolated cpuset partition */
} Isolation;

int isolation_read(const Kernel *kernel, const Topology *topology, Isolation *ret);

/* A list as the kernel's command line takes it: "N" is the last CPU, and "0-15:2/4" is two of every four. */
int kernel_list_parse(const char *text, int last_cpu, Set *ret);
