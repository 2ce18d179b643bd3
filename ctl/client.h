/* SPDX-License-Identifier: MIT */
/* Talking to the daemon. */
#pragma once

#include "ctl.h"

#define NOT_UTF8_MESSAGE "The arguments must be valid UTF-8; a glob can stand in for other bytes."

/* Whether the daemon is on the bus. One that is only just starting is waited for. */
bool client_find_daemon(Ctl *ctl);
/* Like client_find_daemon(), but says what to do if there is none. */
int client_need_daemon(Ctl *ctl);
/* Whether its process exists, on the bus or not. */
bool client_daemon_is_running(void);

/* Either may be NULL. Gives -EINVAL for a text that is not UTF-8. */
int client_append_arguments(sd_bus_message *call, const char *subject, char **options);
/* Calls a method of the manager with an optional subject and options, and waits until the daemon has acted. */
int client_call(Ctl *ctl, const char *method, const char *subject, char **options, sd_bus_error *error);
/* Logs a failed call in the operator's terms. */
int client_log_error(int r, const sd_bus_error *error);
/* Gives the Status, and the document that it came in. Logs its failures. */
int client_get_status(Ctl *ctl, StatusDetail detail, const Status **ret, json_object **ret_document);
