/* SPDX-License-Identifier: MIT */
/* Shared by the files that each build a part of a Status. They fill in a draft of each record, which borrows its texts
 * and sets, and list_append() makes the copy that the Status owns. */
#pragma once

#include "status/build.h"
#include "status/fields.h"

typedef struct Builder {
        const Inputs *inputs;
        const PlanMemory *memory;
        const Plan *plan;
        const DaemonStatus *daemon;
        Status *status;
} Builder;

#define add_fault(builder, ...) findings_add(&(builder)->status->findings, SEVERITY_FAULT, __VA_ARGS__)
#define add_warning(builder, ...) findings_add(&(builder)->status->findings, SEVERITY_WARNING, __VA_ARGS__)

static inline bool builder_reads_host(const Builder *builder) {
        return builder->status->detail > STATUS_OUTLINE;
}

/* What to do about something that the daemon would put right if it were acting. */
const char *advice_to_act(const Builder *builder);

/* `workload` is NULL for a device. */
int build_choice(const Builder *builder, const Choice *choice, const Settings *settings, const Workload *workload,
                 StatusChoice *result);
/* With their interrupts and steering, and the summary's counts of interrupts. */
int build_devices(const Builder *builder);
int build_services(const Builder *builder);
int build_machine(const Builder *builder);
