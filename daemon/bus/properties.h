/* SPDX-License-Identifier: MIT */
/* The D-Bus properties of a record, as the table of fields has them. */
#pragma once

#include <systemd/sd-bus.h>

#include "status/record.h"

/* Its vtable must outlive the connections that it has been added to. */
typedef struct PropertyTable {
        VECTOR(sd_bus_vtable) vtable;
        Strings signatures;
} PropertyTable;

int property_table_init(PropertyTable *table, const RecordType *type, sd_bus_property_get_t get);
void property_table_done(PropertyTable *table);

/* Appends the value of a property from that type's table. */
int property_append(sd_bus_message *reply, const RecordType *type, const void *record, const char *name);
