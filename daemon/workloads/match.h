/* SPDX-License-Identifier: MIT */
/* Whether a rule names a cgroup, a unit or a thread. */
#pragma once

#include <limits.h>

#include "rules/rule.h"

/* A cgroup's path, taken apart once for all rules. */
typedef struct CgroupUnits {
        const char *path;
        size_t n;
        struct {
                char name[NAME_MAX + 1];
                size_t length; /* Of the unit's own path. */
        } units[8];            /* Slices first. */
} CgroupUnits;

void cgroup_units_init(CgroupUnits *units, const char *path);
/* The innermost unit within the first `length` bytes of the path, or NULL. */
const char *cgroup_units_innermost(const CgroupUnits *units, size_t length);

/* Goes by `unit` and the rule's `cgroup`. Returns the length of the path that they name, or 0. */
size_t rule_match_cgroup(const Rule *rule, const char *unit, const CgroupUnits *units);
/* False unless the rule's `cgroup` is one whole path. */
bool rule_cgroup_path(const Rule *rule, char ret[static PATH_MAX]);
/* A template matches its instances, and a NULL pattern nothing. */
bool unit_matches(const char *pattern, const char *unit);
bool rule_matches_thread(const Rule *rule, const char *name);
/* Whether this process starts the rule's lineage. */
bool rule_is_founded_by(const Rule *rule, pid_t pid, uint64_t start, const char *name);
/* Whether every thread that `inner` matches in a process is matched by `outer` too. */
bool rule_covers_threads(const Rule *outer, const Rule *inner);
