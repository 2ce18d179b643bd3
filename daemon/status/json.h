/* SPDX-License-Identifier: MIT */
/* A Status as JSON, which is what the daemon sends and what `numatunectl --json` prints. */
#pragma once

#include "base/document.h"
#include "base/reason.h"
#include "status/record.h"
#include "status/status.h"

/* The key of a member of Status. */
#define STATUS_KEY(member) ((void) offsetof(Status, member), #member)

/* A full Status can be written briefly too. */
int status_to_json(const Status *status, StatusDetail detail, json_object **ret);
int record_to_json(const RecordType *type, const void *record, json_object **ret);

/* The daemon may be of another release. Keys that are not known here are skipped, and such words read as their
 * vocabulary's fallback. A key of the wrong type, or a missing one that is not nullable, gives -EBADMSG and a reason.
 * Lists keep their order and length, so an item's position finds it in the document. */
int status_from_json(json_object *document, StatusDetail detail, const Status **ret, Reason *why);
