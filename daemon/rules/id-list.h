/* SPDX-License-Identifier: MIT */
/* numactl's lists of CPUs and of nodes: "0-3,8", "all", "!1", "+0-1" and "0,netdev:eth0".
 *
 * What "all", "!" and "+" mean changes with hotplug, so a list is compiled once and evaluated each time it is used. */
#pragma once

#include "base/set.h"
#include "rules/selector.h"

typedef struct IdSpace {
        Set allowed; /* what "all", "!" and "+" refer to */
        Set valid;   /* what a number may name */
} IdSpace;

/* All that the rules are told of the host. */
typedef struct IdSpaces {
        IdSpace cpus, nodes, memory_nodes;
} IdSpaces;

typedef enum IdKind {
        ID_CPUS,
        ID_BANNED_CPUS, /* may name CPUs that the host lacks, so that one file fits hosts of any size */
        ID_NODES,
        ID_MEMORY_NODES,
} IdKind;

/* Immutable and counted. */
typedef struct IdList IdList;

/* Both give -EINVAL with what was expected. The second makes a list of the nodes of these devices. */
int id_list_parse(const char *text, IdKind kind, const IdSpaces *spaces, IdList **ret, Reason *why);
int id_list_from_selectors(const char *text, IdList **ret, Reason *why);
IdList *id_list_ref(IdList *list);
IdList *id_list_unref(IdList *list);
DEFINE_CLEANUP(IdList *, id_list_unref)

const char *id_list_text(const IdList *list);
/* It is "all" or begins with "!", and so takes in whatever the host has. */
bool id_list_is_open(const IdList *list);
/* Empty if it names no device. */
const Selectors *id_list_selectors(const IdList *list);
/* `selected` are the nodes that its selectors lead to. Gives -EINVAL if it names what no longer exists. */
int id_list_evaluate(const IdList *list, const IdSpaces *spaces, Set selected, Set *ret, Reason *why);
/* For a list of ID_BANNED_CPUS. It takes in the CPUs that may yet be hot-added. `ret_absent` gets those that it names
 * and the host can never have. */
Set id_list_evaluate_ban(const IdList *list, const IdSpaces *spaces, Set *ret_absent);

/* The kinds of selector in a list that cannot be parsed yet. */
SelectorKinds id_list_peek_selector_kinds(const char *text);
