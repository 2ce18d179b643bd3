/* SPDX-License-Identifier: MIT */
#include "host/target.h"
#include "host/selectors.h"

typedef struct Resolver {
        const Host *host;
        const DeviceMatches *matches;
        const IdSpaces *spaces;
        const Settings *settings;
        const char *instance;
        Target *target;
} Resolver;

/* Returns 1 if there are devices, and otherwise says why not. */
static int find_devices(const Host *host, const Selectors *selectors, Found *found, Reason *why) {
        int r = selectors_find(host, selectors, found);

        if (r == -ELOOP)
                reason_set(why, "too-deep", "%.120s is stacked deeper than the limit of %d layers", selectors->text,
                           STACK_DEPTH_MAX);
        else if (r < 0)
                return r;
        else if (found->devices.n > 0)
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

        if (r <= 0)
                return r;
        target->via[0] = '\0';
        FOREACH(device, found.devices) {
                int node = resolver->matches->devices.items[(*device)->index].node;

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

int target_resolve(const Host *host, const DeviceMatches *matches, const Settings *settings, const char *instance,
                   Target *ret) {
        _cleanup_(target_done) Target target = {};
        IdSpaces spaces = topology_id_spaces(&host->topology);
        int r;

        r = resolve_keys(&(Resolver){ host, matches, &spaces, settings, instance, &target });
        if (r < 0)
                return r;
        if (!target.unresolved.code)
                check_policy_nodes(&target);
        target_done(ret);
        *ret = TAKE_STRUCT(target);
        return 0;
}

void target_done(Target *target) {
        free(TAKE_PTR(target->nodes));
        free(TAKE_PTR(target->cpus));
        free(TAKE_PTR(target->policy_nodes));
}

/* Notes why the rule matches nothing, or else merges it into the settings of its devices. */
static int match_rule(const Host *host, const Rule *rule, DeviceMatches *matches) {
        _cleanup_(found_done) Found found = {};
        Reason *why = vector_push(&matches->rules);
        int r;

        if (!why)
                return -ENOMEM;
        r = find_devices(host, &rule->devices, &found, why);
        if (r <= 0)
                return r;
        FOREACH(device, found.devices)
                settings_merge(&matches->devices.items[(*device)->index].settings, rule);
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

static int complete_match(const Host *host, const DeviceMatches *matches, const Device *device, DeviceMatch *match) {
        int r;

        if (!settings_rule(&match->settings))
                return 0;
        r = target_resolve(host, matches, &match->settings, NULL, &match->target);
        if (r < 0)
                return r;
        if (match->settings.ignore)
                return 0;

        FOREACH(link, device->links) {
                LinkSteering *steering = vector_push(&match->links);

                if (!steering)
                        return -ENOMEM;
                r = link_steering_read(host, *link, match->settings.xps, steering);
                if (r < 0)
                        return r;
        }
        return 0;
}

int device_matches_build(const Host *host, const RuleSet *rules, DeviceMatches *ret) {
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

void device_matches_done(DeviceMatches *matches) {
        FOREACH(match, matches->devices) {
                settings_done(&match->settings);
                target_done(&match->target);
                FOREACH(steering, match->links)
                        link_steering_done(steering);
                vector_done(&match->links);
        }
        vector_done(&matches->devices);
        vector_done(&matches->rules);
}
