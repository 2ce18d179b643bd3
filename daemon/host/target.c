/* SPDX-License-Identifier: MIT */
#include "host/target.h"
#include "host/selectors.h"

#define LOOKUP_PENDING "lookup-pending"

typedef struct Resolver {
        Host *host;
        const DeviceMatches *matches;
        const IdSpaces *spaces;
        const Settings *settings;
        const char *instance;
        Target *target;
        /* Why it waits for a query. This is kept apart from the target's reason, which a later key would replace. */
        Reason *waiting;
} Resolver;

/* Returns 1 if there are devices, and says why if there are none or if more may come. */
static int find_devices(Host *host, const Selectors *selectors, Found *found, Reason *why) {
        int r = selectors_find(host, selectors, found);

        if (r == -ELOOP)
                reason_set(why, "too-deep", "%.120s is stacked deeper than the limit of %d layers", selectors->text,
                           STACK_DEPTH_MAX);
        else if (r < 0)
                return r;
        else if (found->pending) {
                reason_set(why, LOOKUP_PENDING, "%.120s is still being looked up", found->pending->text);
                return found->devices.n > 0;
        } else if (found->devices.n > 0)
                return 1;
        else if (found->named)
                reason_set(why, "no-hardware", "%.120s leads to no hardware at the moment", selectors->text);
        else
                reason_set(why, "device-absent", "%.120s is not present", selectors->text);
        return 0;
}

static int find_nodes(const Resolver *resolver, const Selectors *selectors, Set *ret) {
        _cleanup_(found_done) Found found = { .active_only = true };
        const Topology *topology = &resolver->host->topology;
        Target *target = resolver->target;
        int r = find_devices(resolver->host, selectors, &found, &target->unresolved);

        if (r < 0)
                return r;
        if (found.pending)
                *resolver->waiting = target->unresolved;
        if (r == 0 || found.pending)
                return 0;
        target->via[0] = '\0';
        FOREACH(device, found.devices) {
                const DeviceMatch *match = &resolver->matches->devices.items[(*device)->index];
                int node = match->node;

                if (match->node_pending) {
                        reason_set(resolver->waiting, LOOKUP_PENDING,
                                   "a rule that may give the node of %s is still being looked up", (*device)->name);
                        return 0;
                }

                /* With one node, there is nowhere else for it to be. */
                if (node < 0 && topology->nodes.n == 1)
                        node = topology->nodes.items[0].id;
                if (node < 0)
                        reason_set(&target->unresolved, "no-node",
                                   "firmware gives no node for %s; a [device] rule can, with node =", (*device)->name);
                set_add(ret, node);
                APPEND(target->via, "%s%s", target->via[0] ? ", " : "", (*device)->name);
        }
        return 0;
}

static int resolve_key(const Resolver *resolver, Key key, PackedSet **ret) {
        _cleanup_(id_list_unrefp) IdList *list = NULL;
        Target *target = resolver->target;
        const Selectors *selectors;
        Set selected = {}, ids;
        Reason why;
        int r;

        r = settings_get_list(resolver->settings, key, resolver->instance, resolver->spaces, &list,
                              &target->unresolved);
        if (r < 0)
                return r;
        if (r == LIST_UNRESOLVED)
                return 0;

        selectors = id_list_selectors(list);
        target->selector_kinds |= selectors->kinds;
        if (selectors->each.n > 0) {
                r = find_nodes(resolver, selectors, &selected);
                if (r < 0)
                        return r;
        }
        if (id_list_evaluate(list, resolver->spaces, selected, &ids, &why) < 0) {
                reason_set(&target->unresolved, "bad-value", "%s = %.60s: %s", key_to_string(key), id_list_text(list),
                           why.text);
                return 0;
        }
        return packed_store(ret, ids);
}

static int resolve_keys(const Resolver *resolver) {
        const Settings *settings = resolver->settings;
        Key nodes = settings_has(settings, KEY_NEAR) ? KEY_NEAR : KEY_CPUNODEBIND;
        Target *target = resolver->target;
        int r;

        target->policy = settings->policy;
        target->has_nodes = settings_has(settings, nodes);
        target->has_cpus = settings_has(settings, KEY_PHYSCPUBIND);

        if (target->policy > POLICY_LOCAL) {
                r = resolve_key(resolver, settings_policy_key(settings), &target->policy_nodes);
                if (r < 0)
                        return r;
        }
        if (target->has_nodes) {
                r = resolve_key(resolver, nodes, &target->nodes);
                if (r < 0)
                        return r;
        }
        return target->has_cpus ? resolve_key(resolver, KEY_PHYSCPUBIND, &target->cpus) : 0;
}

static void check_policy_nodes(Target *target) {
        /* As in numactl, to interleave over no nodes is to have no policy. */
        if (memory_policy_interleaves(target->policy) && packed_next(target->policy_nodes, -1) < 0)
                target->policy = POLICY_DEFAULT;
        if (target->policy == POLICY_PREFERRED && packed_single(target->policy_nodes) < 0)
                reason_set(&target->unresolved, "bad-value", "preferred needs exactly one node, but has '%.60s'",
                           SET_LIST(unpack(target->policy_nodes)));
}

int target_resolve(Host *host, const DeviceMatches *matches, const Settings *settings, const char *instance,
                   Target *ret) {
        _cleanup_(target_done) Target target = {};
        IdSpaces spaces = topology_id_spaces(&host->topology);
        Reason waiting = {};
        int r;

        r = resolve_keys(&(Resolver){ host, matches, &spaces, settings, instance, &target, &waiting });
        if (r < 0)
                return r;
        target.pending = streq_ptr(waiting.code, LOOKUP_PENDING);
        if (target.pending)
                target.unresolved = waiting;
        if (!target.unresolved.code)
                check_policy_nodes(&target);
        target_done(ret);
        *ret = TAKE_STRUCT(target);
        return 0;
}

static bool reason_equal(const Reason *a, const Reason *b) {
        return streq_ptr(a->code, b->code) && (!a->code || streq(a->text, b->text));
}

bool target_equal(const Target *a, const Target *b) {
        return reason_equal(&a->unresolved, &b->unresolved) && a->pending == b->pending && streq(a->via, b->via) &&
               a->selector_kinds == b->selector_kinds && a->has_nodes == b->has_nodes && a->has_cpus == b->has_cpus &&
               packed_equal(a->nodes, b->nodes) && packed_equal(a->cpus, b->cpus) && a->policy == b->policy &&
               packed_equal(a->policy_nodes, b->policy_nodes);
}

void target_done(Target *target) {
        free(TAKE_PTR(target->nodes));
        free(TAKE_PTR(target->cpus));
        free(TAKE_PTR(target->policy_nodes));
}

/* A route leads to a network device, and a path to a storage device. */
static bool could_match(SelectorKinds kinds, const Device *device) {
        if (device->kind == DEVICE_NETWORK)
                return kinds & SELECTOR_IP;
        return device->kind == DEVICE_STORAGE && (kinds & (SELECTOR_FILE | SELECTOR_BLOCK));
}

static void mark_pending(const Host *host, const Rule *rule, SelectorKinds kinds, DeviceMatches *matches) {
        FOREACH(device, host->inventory.devices) {
                DeviceMatch *match = &matches->devices.items[(*device)->index];

                if (!could_match(kinds, *device) || settings_rule(&match->settings) == rule)
                        continue;
                match->pending = true;
                match->node_pending |= settings_has(&rule->settings, KEY_NODE);
        }
}

/* Notes why the rule matches nothing, or else merges it into the settings of its devices. */
static int match_rule(Host *host, const Rule *rule, DeviceMatches *matches) {
        _cleanup_(found_done) Found found = {};
        Reason *why = vector_push(&matches->rules);
        int r;

        if (!why)
                return -ENOMEM;
        r = find_devices(host, &rule->devices, &found, why);
        if (r < 0)
                return r;
        if (r > 0)
                FOREACH(device, found.devices)
                        settings_merge(&matches->devices.items[(*device)->index].settings, rule);
        if (found.pending)
                mark_pending(host, rule, found.pending_kinds, matches);
        return 0;
}

static int correct_node(const IdSpaces *spaces, const Device *device, DeviceMatch *match) {
        _cleanup_(id_list_unrefp) IdList *list = NULL;
        Reason why;
        Set nodes;
        int r;

        match->node = device->node;
        if (!settings_has(&match->settings, KEY_NODE))
                return 0;
        r = settings_get_list(&match->settings, KEY_NODE, NULL, spaces, &list, &why);
        if (r < 0)
                return r;
        if (r == LIST_READY && id_list_evaluate(list, spaces, (Set){}, &nodes, &why) >= 0)
                match->node = set_first(nodes);
        return 0;
}

static int complete_match(Host *host, const DeviceMatches *matches, const Device *device, DeviceMatch *match) {
        int r;

        if (!settings_rule(&match->settings))
                return 0;
        r = target_resolve(host, matches, &match->settings, NULL, &match->target);
        if (r < 0)
                return r;
        if (match->settings.ignore)
                return 0;

        FOREACH(link, device->links) {
                r = host_ask_steering(host, *link, match->settings.xps);
                if (r < 0)
                        return r;
        }
        return 0;
}

int device_matches_build(Host *host, const RuleSet *rules, DeviceMatches *ret) {
        _cleanup_(device_matches_done) DeviceMatches matches = {};
        IdSpaces spaces = topology_id_spaces(&host->topology);
        int r;

        FOREACH(device, host->inventory.devices)
                if (!vector_push(&matches.devices))
                        return -ENOMEM;
        FOREACH(rule, rules->devices) {
                r = match_rule(host, *rule, &matches);
                if (r < 0)
                        return r;
        }

        /* All nodes come first, because one device's list may name another. */
        for (size_t i = 0; i < matches.devices.n; i++) {
                r = correct_node(&spaces, host->inventory.devices.items[i], &matches.devices.items[i]);
                if (r < 0)
                        return r;
        }
        for (size_t i = 0; i < matches.devices.n; i++) {
                r = complete_match(host, &matches, host->inventory.devices.items[i], &matches.devices.items[i]);
                if (r < 0)
                        return r;
        }

        device_matches_done(ret);
        *ret = TAKE_STRUCT(matches);
        return 0;
}

/* Rules are immutable, so settings that draw on the same ones are the same. */
static bool settings_equal(const Settings *a, const Settings *b) {
        for (Key key = 0; key < N_KEYS; key++)
                if (settings_source(a, key) != settings_source(b, key))
                        return false;
        return settings_rule(a) == settings_rule(b);
}

static bool device_match_equal(const DeviceMatch *a, const DeviceMatch *b) {
        return a->node == b->node && a->pending == b->pending && a->node_pending == b->node_pending &&
               settings_equal(&a->settings, &b->settings) && target_equal(&a->target, &b->target);
}

bool device_matches_equal(const DeviceMatches *a, const DeviceMatches *b) {
        if (a->devices.n != b->devices.n || a->rules.n != b->rules.n)
                return false;
        for (size_t i = 0; i < a->devices.n; i++)
                if (!device_match_equal(&a->devices.items[i], &b->devices.items[i]))
                        return false;
        for (size_t i = 0; i < a->rules.n; i++)
                if (!reason_equal(&a->rules.items[i], &b->rules.items[i]))
                        return false;
        return true;
}

void device_matches_done(DeviceMatches *matches) {
        FOREACH(match, matches->devices) {
                settings_done(&match->settings);
                target_done(&match->target);
        }
        vector_done(&matches->devices);
        vector_done(&matches->rules);
}
