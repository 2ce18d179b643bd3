/* SPDX-License-Identifier: MIT */
/* Values in the few characters that a column has. What is unknown is "-". */
#pragma once

#include "status/status.h"

#define FORMAT_SIZE 64
#define SCRATCH ((char[FORMAT_SIZE]){})
/* The whole list, however long. */
#define PACKED_LIST(set) SET_LIST(unpack(set))

/* Shortened to fit: "0,2..110". */
char *format_cpus(const PackedSet *set, char buffer[static FORMAT_SIZE]);
char *format_node(int node, char buffer[static FORMAT_SIZE]);
char *format_rate(double rate, char buffer[static FORMAT_SIZE]);
char *format_share(double share, char buffer[static FORMAT_SIZE]);
char *format_time(usec_t time, char buffer[static FORMAT_SIZE]);
/* Empty if nothing is known. */
char *format_memory_by_node(const StatusMemory *memory, char *buffer, size_t size);
