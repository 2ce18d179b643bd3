/* SPDX-License-Identifier: MIT */
/* What came through the `irqbalance` command and its socket. */
#pragma once

#include "irqbalance/variables.h"

/* A zeroed one asks for nothing. */
typedef struct IrqbalanceRequest {
        int64_t fingerprint; /* of the files at the time */
        Strings arguments;
        char *mask, *list;
        char *socket_cpus, *socket_irqs;
        usec_t socket_interval;
} IrqbalanceRequest;

/* Releases what `to` held, unless it fails. */
int irqbalance_request_copy(IrqbalanceRequest *to, const IrqbalanceRequest *from);
/* Takes the socket's "cpus", "irqs" and "sleep", and "rescan", which changes nothing here. Gives -EINVAL for any other,
 * and for a sleep that is no number of seconds. Lists are checked when the request is applied. */
int irqbalance_request_set(IrqbalanceRequest *request, const char *setting, const char *value);
void irqbalance_request_done(IrqbalanceRequest *request);

/* Gives -EINVAL if the request makes no sense. */
int irqbalance_request_apply(const IrqbalanceRequest *request, const Topology *topology, Irqbalance *irqbalance,
                             Reason *why);
