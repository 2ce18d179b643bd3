/* SPDX-License-Identifier: MIT */
/* Tables that `status` shares with the verbs that list everything. */
#pragma once

#include "output.h"

#define DEVICE_HEADINGS "~DEVICE ~DRIVER >NODE CPUS >IRQS >RATE >LOCAL STATE"
#define SERVICE_HEADINGS "~SERVICE CPUS POLICY >THREADS >LOCAL STATE"

void add_device_row(Table *table, json_object *device);
void add_service_row(Table *table, json_object *service);
/* The table, and below it each service's reason, memory and warnings. */
int print_services(json_object *report);
/* Whether a name, an interface or a PCI address means this device. */
bool device_has_name(json_object *device, const char *name);
char *format_memory_by_node(json_object *service, char *buffer, size_t size);
