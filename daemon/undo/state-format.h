/* SPDX-License-Identifier: MIT */
/* What the reader and the writer of the state file share. */
#pragma once

#include "base/document.h"
#include "undo/state-file.h"

/* Interrupts are many, so each is a row and not an object. */
enum {
        COLUMN_NUMBER,
        COLUMN_GENERATION,
        COLUMN_DEVICE,
        COLUMN_ORIGINAL,
        COLUMN_PLACED,
        COLUMN_FOREIGN,
        COLUMN_PROBE,
        COLUMN_LEVEL,
        COLUMN_NODE,
        N_COLUMNS,
};

static const char *const probe_names[] = { [PROBE_MOVABLE] = "movable", [PROBE_IMMOVABLE] = "immovable" };
static const char *const level_names[] = { "default", "none", "wide", "core" };

/* A null or missing value leaves *ret alone. */
int state_read_set(json_object *value, PackedSet **ret);
int state_read_strings(json_object *object, const char *key, Strings *ret);

/* Replaces *extras with those of the document. */
int state_collect_extras(json_object *document, json_object **extras);
int state_put_extras_back(json_object *document, json_object *extras);

int state_read_processes(json_object *document, ProcessTable *table);
int state_write_processes(Doc doc, const ProcessTable *table);
