/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-bus.h>

#include "base/document.h"
#include "status/status.h"

/* For clients: reads the reply to Describe() or Summarize(), and logs its failures. `ret_document` may be NULL. */
int status_read_reply(sd_bus_message *reply, StatusDetail detail, const Status **ret, json_object **ret_document);
