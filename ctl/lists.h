/* SPDX-License-Identifier: MIT */
/* Tables that `status` shares with the verbs that list everything. */
#pragma once

#include "table.h"

#define DEVICE_HEADINGS "~DEVICE ~DRIVER >NODE CPUS >IRQS >RATE >LOCAL STATE"
#define SERVICE_HEADINGS "~SERVICE CPUS POLICY >THREADS >LOCAL >WAIT STATE"

void add_device_row(Table *table, const StatusDevice *device);
void add_service_row(Table *table, const StatusService *service);
/* The table, and below it each service's reason, memory and warnings. */
int print_services(const Status *status);
/* Whether a name, an interface, a disk or a PCI address means this device. */
bool device_has_name(const StatusDevice *device, const char *name);
