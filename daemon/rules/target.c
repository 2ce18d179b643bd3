/* SPDX-License-Identifier: MIT */
#include "rules/target.h"
#include "rules/selector.h"

typedef struct Resolver {
        const Host *host;
        const DeviceMatches *matches;
        const char *instance;
        Target *target;
} Resolver;

/* Returns 1 if there are devices, and otherwise says why not. */
static int find_devices(const Host *host, const char *selector, Found *found, Reason *why) {
        int r = selectors_find(host, selector, found);

        if (r == -ELOOP)
                reason_set(why, "too-deep", "%.120s is stacked deeper than the limit of %d layers", selector,
                           STACK_DEPTH_MAX);
        else if (r < 0)
                return r;
        else if (found->devices.n > 0)
                return 1;
        else if (found->named)
                reason_set(why, "no-hardware", "%.120s leads to no hardware at the moment", selector);
        else
                reason_set(why, "device-absent", "%.120s is not present", selector);
        return 0;
}

static int find_nodes(const Resolver *resolver, const char *selector, Set *ret) {
        _cleanup_(found_done) Found found = { .active_only = true };
        const Topology *topology = &resolver->host->topology;
        Target *target = resolver->target;
        int r = find_devices(resolver->host, selector, &found, &target->unresolved);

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

static int resolve_key(const Resolver *resolver, const Settings *settings, Key key, PackedSet **ret) {
        _cleanup_free_ char *text = text_replace(settings_text(settings, key), "%i", resolver->instance ?: "%i");
        ListDomain domain = key_domain(key, &resolver->host->topology);
        Reason *unresolved = &resolver->target->unresolved, why;
        Set selected = {};
        List list = {};
        int r;

        if (!text)
                return -ENOMEM;
        if (!resolver->instance && strstr(text, "%i")) {
                reason_set(unresolved, "no-instance", "%s = %.120s waits for an instance of a template unit",
                           key_to_string(key), text);
                return 0;
        }

        if (key == KEY_NEAR)
                list.selector = text;
        r = key == KEY_NEAR ? selectors_check(text, &why) : list_parse(text, &domain, &list, &why);
        if (r == -EINVAL) {
                reason_set(unresolved, "bad-value", "%s = %.60s: %s", key_to_string(key), text, why.text);
                return 0;
        }
        if (r >= 0 && list.selector)
                r = find_nodes(resolver, list.selector, &selected);
        return r < 0 ? r : packed_store(ret, list_evaluate(&list, &domain, selected));
}

int target_resolve(const Host *host, const DeviceMatches *matches, const Settings *settings, const char *instance,
                   Target *ret) {
        _cleanup_(target_done) Target target = {};
        Resolver resolver = { host, matches, instance, &target };
        Key nodes = settings->values[KEY_NEAR] ? KEY_NEAR : KEY_CPUNODEBIND, policy = settings_policy_key(settings);
        int r = 0;

        target.has_nodes = settings->values[nodes];
        target.has_cpus = settings->values[KEY_PHYSCPUBIND];
        target.policy = key_policy(policy);
        if (target.policy > POLICY_LOCAL)
                r = resolve_key(&resolver, settings, policy, &target.policy_nodes);
        if (r >= 0 && target.has_nodes)
                r = resolve_key(&resolver, settings, nodes, &target.nodes);
        if (r >= 0 && target.has_cpus)
                r = resolve_key(&resolver, settings, KEY_PHYSCPUBIND, &target.cpus);
        if (r < 0)
                return r;

        if (memory_policy_interleaves(target.policy) && packed_next(target.policy_nodes, -1) < 0 &&
            !target.unresolved.code)
                target.policy = POLICY_DEFAULT;
        if (target.policy == POLICY_PREFERRED && packed_single(target.policy_nodes) < 0 && !target.unresolved.code)
                reason_set(&target.unresolved, "bad-value", "preferred needs exactly one node, but has '%.60s'",
                           SET_LIST(unpack(target.policy_nodes)));
        target_done(ret);
        *ret = TAKE_STRUCT(target);
        return 0;
}

void target_done(Target *target) {
        free(TAKE_PTR(target->nodes));
        free(TAKE_PTR(target->cpus));
        free(TAKE_PTR(target->policy_nodes));
}

bool settings_name_devices(const Settings *settings) {
        Key policy = settings_policy_key(settings);

        return settings->values[KEY_NEAR] || strchr(settings_text(settings, KEY_CPUNODEBIND) ?: "", ':') ||
               (policy < N_KEYS && strchr(settings_text(settings, policy), ':'));
}

static int corrected_node(const Topology *topology, const Settings *settings, int node) {
        ListDomain domain = key_domain(KEY_NODE, topology);
        Reason why;
        List list;

        if (settings->values[KEY_NODE] && list_parse(settings_text(settings, KEY_NODE), &domain, &list, &why) >= 0)
                return set_first(list_evaluate(&list, &domain, (Set){}));
        return node;
}

static int complete_match(const Host *host, const DeviceMatches *matches, const Device *device, DeviceMatch *match) {
        int r = target_resolve(host, matches, &match->settings, NULL, &match->target);

        if (r < 0 || settings_is(&match->settings, KEY_IGNORE, "yes"))
                return r;
        FOREACH(link, device->links) {
                LinkSteering *steering = vector_push(&match->links);

                r = steering ? link_steering_read(host, *link, settings_is(&match->settings, KEY_XPS, "yes"), steering)
                             : -ENOMEM;
                if (r < 0)
                        return r;
        }
        return 0;
}

int device_matches_build(const Host *host, const Rules *rules, DeviceMatches *ret) {
        _cleanup_(device_matches_done) DeviceMatches matches = {};
        int r;

        FOREACH(device, host->inventory.devices)
                if (!vector_push(&matches.devices))
                        return -ENOMEM;

        FOREACH(rule, rules->devices) {
                _cleanup_(found_done) Found found = {};
                Reason *why = vector_push(&matches.rules);

                r = why ? find_devices(host, (*rule)->name, &found, why) : -ENOMEM;
                if (r < 0)
                        return r;
                if (r > 0)
                        FOREACH(device, found.devices)
                                settings_merge(&matches.devices.items[(*device)->index].settings, *rule);
        }

        /* All nodes first: one device's list may name another. */
        for (size_t i = 0; i < matches.devices.n; i++)
                matches.devices.items[i].node = corrected_node(&host->topology, &matches.devices.items[i].settings,
                                                               host->inventory.devices.items[i]->node);
        for (size_t i = 0; i < matches.devices.n; i++)
                if (matches.devices.items[i].settings.rule &&
                    (r = complete_match(host, &matches, host->inventory.devices.items[i], &matches.devices.items[i])) <
                            0)
                        return r;

        device_matches_done(ret);
        *ret = TAKE_STRUCT(matches);
        return 0;
}

void device_matches_done(DeviceMatches *matches) {
        FOREACH(match, matches->devices) {
                target_done(&match->target);
                FOREACH(steering, match->links)
                        link_steering_done(steering);
                vector_done(&match->links);
        }
        vector_done(&matches->devices);
        vector_done(&matches->rules);
}
