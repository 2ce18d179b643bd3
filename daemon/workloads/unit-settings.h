/* SPDX-License-Identifier: MIT */
/* What systemd has been told about one unit, as far as it bears on placing it. */
#pragma once

#include "base/unit-name.h"
#include "workloads/cpuset.h"

/* It sorts last. Masks add up across files, and a mixture of ours with another's could keep the unit from starting. */
#define DROP_IN_NAME "~numatune.conf"
/* The name in the first release. */
#define OLD_DROP_IN_NAME "00-numatune.conf"

/* The settings with which a unit can place itself, in the order in which they are reported. */
typedef enum OwnPlacement {
        OWN_CPU_AFFINITY = 1 << 0,
        OWN_NUMA_POLICY = 1 << 1,
        OWN_NUMA_MASK = 1 << 2,
        OWN_ALLOWED_CPUS = 1 << 3,
        OWN_ALLOWED_NODES = 1 << 4,
        OWN_DEFAULT_POLICY = 1 << 5, /* NUMAPolicy=default says nothing against moving it. */
} OwnPlacement;

#define OWN_CPUSET (OWN_ALLOWED_CPUS | OWN_ALLOWED_NODES)

typedef struct UnitSettings {
        char *name;  /* As it was asked for. */
        char *id;    /* Its real name, where that is an alias. */
        char *slice; /* NULL for the root slice, and where `cpuset_varies`. */
        bool found, transient;
        bool cpuset_varies;  /* It cannot be told, as where a template's goes by the instance's name. */
        bool has_last_word;  /* A drop-in that sorts even after ours has one of our keys. */
        OwnPlacement own;    /* Our drop-ins do not count. */
        PackedSet *affinity; /* Its own CPUAffinity=, where that is a list. */
        Cpuset allowed;      /* AllowedCPUs= and AllowedMemoryNodes= */
        Cpuset at_startup;   /* Their twins for the boot and the shutdown. */
} UnitSettings;

typedef VECTOR(UnitSettings) UnitSettingsList;

void unit_settings_done(UnitSettings *settings);
void unit_settings_list_done(UnitSettingsList *list);
bool unit_settings_equal(const UnitSettings *a, const UnitSettings *b);

/* The name under which the unit is loaded, which for a template is that of an instance. */
const char *unit_settings_subject(const UnitSettings *settings, char buffer[static NAME_MAX + 1]);
/* Takes the names that systemd gives that subject and its slice. This comes last. */
int unit_settings_set_names(UnitSettings *settings, const char *id, const char *slice);

/* Merges one of the unit's files in, unless it is ours. `id` is the real name of its subject. */
int unit_settings_merge_file(UnitSettings *settings, const Kernel *kernel, const char *path, const char *id);

/* The key of the first of them. */
const char *own_placement_key(OwnPlacement own);
bool is_our_drop_in(const char *path);
bool sorts_after_our_drop_in(const char *path);
