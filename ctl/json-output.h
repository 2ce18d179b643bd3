/* SPDX-License-Identifier: MIT */
/* What --json prints. */
#pragma once

#include "ctl.h"
#include "status/json.h"

/* All three return an exit status. */
int print_json(json_object *document);
/* Prints a document that has been put together, and releases it. */
int print_doc(Doc doc);
/* Prints some members of the Status, each given as STATUS_KEY(member). */
#define print_status_parts(ctl, ...) print_status_keys((ctl), (const char *const[]){ __VA_ARGS__, NULL })
int print_status_keys(const Ctl *ctl, const char *const keys[]);

/* Appends the JSON of an item of one of the Status's lists to an array. */
#define doc_share_item(array, ctl, list, item) \
        doc_share((array), NULL, field_item((ctl)->document, STATUS_KEY(list), (item) - (ctl)->status->list.items))
