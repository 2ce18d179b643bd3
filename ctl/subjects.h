/* SPDX-License-Identifier: MIT */
#pragma once

#include "ctl.h"

/* What an argument turned out to name. A number can be both an interrupt and a process. */
typedef struct Subjects {
        VECTOR(const StatusIrq *) irqs;
        VECTOR(const StatusDevice *) devices;
        VECTOR(const StatusService *) services;
        pid_t pid; /* or -1 */
} Subjects;

/* They point into the Status. `name` must be escaped, as the names in that are. */
int subjects_find(const Status *status, const char *name, Subjects *subjects);
void subjects_done(Subjects *subjects);

static inline bool subjects_any(const Subjects *subjects) {
        return subjects->devices.n + subjects->services.n > 0 || subjects->pid > 0;
}
