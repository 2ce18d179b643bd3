/* SPDX-License-Identifier: MIT */
/* Tells queue vectors from the rest. */
#pragma once

#include "host/inventory.h"

typedef struct QueueName {
        size_t stem_length; /* how much of the name is the same for all of the device's queues */
        unsigned index;     /* as the driver counts */
        Direction direction;
        bool managed; /* of a driver that usually lets the kernel manage its queues */
} QueueName;

bool queue_name_parse(const char *name, QueueName *ret);

/* Gives each interrupt its role, queue and direction. */
int queues_classify(const Kernel *kernel, json_object *facts, Inventory *inventory);
