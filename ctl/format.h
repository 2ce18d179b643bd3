/* SPDX-License-Identifier: MIT */
/* Values in the few characters that a column has. What is unknown is "-". */
#pragma once

#include "status/status.h"

#define FORMAT_SIZE 64
#define SCRATCH ((char[FORMAT_SIZE]){})
/* The whole list, however long. */
#define PACKED_LIST(set) SET_LIST(unpack(set))

/* Shortened to fit: "0,2..110". */
char *format_set(Set cpus, char buffer[static FORMAT_SIZE]);
char *format_cpus(const PackedSet *set, char buffer[static FORMAT_SIZE]);
char *format_node(int node, char buffer[static FORMAT_SIZE]);
char *format_rate(double rate, char buffer[static FORMAT_SIZE]);
char *format_share(double share, char buffer[static FORMAT_SIZE]);
char *format_time(usec_t time, char buffer[static FORMAT_SIZE]);
/* The policy that its rule asks for. */
char *format_wanted_policy(const StatusService *service, char buffer[static FORMAT_SIZE]);
/* The policy that it runs under, or else the one that it will start with. */
char *format_policy(const StatusService *service, char buffer[static FORMAT_SIZE]);
/* With ", starving" where the state has something else to say. */
char *format_service_state(const StatusService *service, char buffer[static FORMAT_SIZE]);
/* Its counters in words. Empty if nothing is known. */
char *format_cpu_times(const StatusService *service, char *buffer, size_t size);
/* All of them, where its title has room for only one. */
char *format_disks(const StatusDevice *device, char *buffer, size_t size);
/* Empty if nothing is known. */
char *format_memory_by_node(const StatusMemory *memory, char *buffer, size_t size);
