/* SPDX-License-Identifier: MIT */
/* One section of the configuration: its keys, checked but kept as text, and where each was written. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "rules/list.h"

typedef enum RuleKind {
        RULE_DAEMON = 1 << 0,
        RULE_DEVICE = 1 << 1,
        RULE_SERVICE = 1 << 2,
} RuleKind;

typedef enum Key {
        KEY_MODE,
        KEY_INTERVAL,
        KEY_BANNED_CPUS,
        KEY_CPUNODEBIND,
        KEY_PHYSCPUBIND,
        KEY_SCOPE,
        KEY_CORES,
        KEY_SMT,
        KEY_EXCLUSIVE,
        KEY_IGNORE,
        KEY_OPTIONAL,
        KEY_NODE,
        KEY_DRIFT,
        KEY_SPILL,
        KEY_XPS,
        KEY_RPS,
        KEY_UNIT,
        KEY_PROCESS,
        KEY_CGROUP,
        KEY_THREADS,
        KEY_NEAR,
        KEY_NUMACTL,
        KEY_MEMBIND,
        KEY_PREFERRED,
        KEY_PREFERRED_MANY,
        KEY_INTERLEAVE,
        KEY_WEIGHTED_INTERLEAVE,
        KEY_LOCALALLOC,
        KEY_BALANCING,
        KEY_ALL,
        KEY_SPREAD,
        KEY_MOVE_MEMORY,
        KEY_FORCE,
        N_KEYS,
} Key;

/* The refusals that `force` can override. Each name is also the refusal's code. */
#define FORCE_NAMES "pinned unit-settings cpuset cpu-load memory-fit memory-stuck hugepages"

typedef struct Rule Rule;

typedef struct Value {
        char *text; /* words and truth values are in their usual spelling */
        const Rule *rule;
        const char *file;
        unsigned line;
} Value;

struct Rule {
        RuleKind kind;
        char *name; /* a device rule's selector */
        const char *file;
        unsigned line; /* 0 for a registration */
        bool broken;
        char *lineage; /* marks the processes that descend from one that `process` or a PID matched */
        pid_t pid;
        uint64_t pid_start;
        Value *values[N_KEYS];
};

/* The keys of overlapping rules, merged. */
typedef struct Settings {
        const Value *values[N_KEYS];
        const Rule *rule; /* the last of them */
} Settings;

/* Goes through one section or one command line. */
typedef struct RuleWriter {
        Rule *rule;
        const Topology *topology;
        const char *file;
        unsigned line;
        const char *policy_key; /* the memory policy given so far */
        Key last_nodes;         /* what "same" repeats; 0 for none */
} RuleWriter;

Rule *rule_new(RuleKind kind, const char *name, const char *file, unsigned line);
void rule_free(Rule *rule);
DEFINE_CLEANUP(Rule *, rule_free)

/* A NULL `typed` value is a key that stands alone. Gives -EINVAL with what was expected. */
int rule_assign(RuleWriter *writer, const char *name, const char *typed, Reason *why);
/* Fills in a service's defaults, once all of its keys are there. */
int rule_finish(Rule *rule, Reason *why);

const char *key_to_string(Key key);
/* N_KEYS if there is none of that name. */
Key key_find(const char *name);
bool key_is_flag(Key key);
MemoryPolicy key_policy(Key key);
ListDomain key_domain(Key key, const Topology *topology);
int parse_interval(const char *text, usec_t *ret);

char *format_origin(const char *file, unsigned line, char *buffer, size_t size);
#define ORIGIN(where) format_origin((where)->file, (where)->line, (char[512]){}, 512)

static inline const char *rule_text(const Rule *rule, Key key) {
        return rule->values[key] ? rule->values[key]->text : NULL;
}

void settings_merge(Settings *settings, const Rule *rule);
const char *settings_text(const Settings *settings, Key key);
bool settings_is(const Settings *settings, Key key, const char *word);
int settings_number(const Settings *settings, Key key, int fallback);
bool settings_force(const Settings *settings, const char *refusal);
/* The key that sets the memory policy, or N_KEYS. */
Key settings_policy_key(const Settings *settings);
