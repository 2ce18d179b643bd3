/* SPDX-License-Identifier: MIT */
/* The interface org.numatune.Trial1.
 *
 * A trial belongs to the connection that began it. Only that call is authorized, so nobody is asked for a password
 * in each phase. Only that connection may go on with the trial, which ends when it leaves the bus. */
#pragma once

#include <systemd/sd-bus.h>

#include "rules/rule.h"
#include "workloads/workloads.h"

/* After a success, the call waits for one of the replies below. */
typedef struct TrialHandlers {
        int (*begin)(void *userdata, const char *subject, const Strings *options, sd_bus_error *error);
        int (*switch_to)(void *userdata, bool with_rule, sd_bus_error *error);
        int (*end)(void *userdata, bool keep, sd_bus_error *error);
        void (*abandon)(void *userdata);
} TrialHandlers;

typedef struct BusTrial {
        const TrialHandlers *handlers;
        void *userdata;
        sd_bus_track *owner;
        sd_bus_message *call; /* The one that has yet to be answered, or NULL. */
} BusTrial;

/* What a caller needs to measure the service itself. */
typedef struct TrialSubject {
        Strings cgroups; /* Those that the rule matches whole. */
        Pids pids;       /* The processes that it matches in others. */
} TrialSubject;

/* Answers Begin() or Switch(), if one waits. */
void bus_trial_settled(BusTrial *trial, const Rule *rule, const TrialSubject *subject, const Set *cpus);
/* Answers any call that waits, and lets the owner go. `failure` is NULL if the trial has ended as asked. */
void bus_trial_ended(BusTrial *trial, const char *failure);
