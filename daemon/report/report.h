/* SPDX-License-Identifier: MIT */
/* The host, the plan and the state as one JSON document. Everything that numatunectl prints and
 * D-Bus exports comes from it. numatunectl(1) lists the fields. */
#pragma once

#include "base/document.h"
#include "plan/plan.h"

typedef enum Mode {
        MODE_NO_DAEMON,
        MODE_ACTING,
        MODE_WATCHING,
        MODE_UNSAFE, /* only watching, because a mistake could hide a ban */
        MODE_PAUSED,
        MODE_HALTED,
} Mode;

/* What only the daemon knows about itself. */
typedef struct DaemonStatus {
        Mode mode;
        int store_error; /* why the state cannot be saved */
        int irq_error;   /* why interrupts cannot be moved */
} DaemonStatus;

typedef enum Severity {
        SEVERITY_WARNING,
        SEVERITY_FAULT,
} Severity;

const char *mode_name(Mode mode);
void add_finding(Doc findings, Severity severity, const char *code, const char *subject, const char *advice,
                 const char *format, ...) _printf_(6, 7);

/* The world must be refreshed. A `brief` report leaves out the list of interrupts, which is most of it. */
int report_build(const World *world, const DaemonStatus *status, bool brief, json_object **ret);

/* Brings the figures up to date that are only read for a report. */
int report_prepare(World *world, usec_t time);
/* The whole job for a program that is not the daemon: reads, measures and builds. */
int report_build_alone(World *world, bool brief, json_object **ret);
