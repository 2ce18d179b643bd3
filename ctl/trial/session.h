/* SPDX-License-Identifier: MIT */
/* A trial, as its caller sees it: the daemon's side on the bus, and one loop in which all waiting is done. So whatever
 * is waited for, Ctrl-C and an end of the trial are noticed at once. All of these log their failures. */
#pragma once

#include "../ctl.h"
#include "effort.h"

typedef struct Session {
        sd_bus *bus;
        sd_event *event;
        sd_bus_slot *abortion;
        sd_bus_track *tracker;
        char *daemon; /* Its unique name on the bus, once it has answered. */
        bool open;    /* The daemon may have a trial of ours. */
        bool interrupted;
} Session;

/* What the daemon says of the rule. */
typedef struct TriedRule {
        char *name, *cpus;
        Strings keys, values;
} TriedRule;

int session_open(Session *session, sd_bus *bus);
void session_done(Session *session);
void tried_rule_done(TriedRule *rule);

/* These return when the host has settled. After the first, the rule is in force. */
int session_begin(Session *session, const char *subject, char **options, TriedRule *ret);
int session_switch(Session *session, bool with_rule, Members *ret);
/* Fails without a word if the trial has ended already. */
int session_end(Session *session, bool keep);

/* Both give -ECANCELED if the trial is interrupted or ends first. */
int session_wait(Session *session, const bool *done);
int session_sleep(Session *session, usec_t duration);
