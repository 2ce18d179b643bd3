/* SPDX-License-Identifier: MIT */
#include "state/world.h"
#include "base/log.h"
#include "state/state-file.h"

int world_open(World *world, const char *root, const char *config) {
        Host *host = &world->host;
        int r = host_open(host, root);

        if (r < 0)
                return r;
        IdSpaces spaces = topology_id_spaces(&host->topology);
        r = replace_string(&world->config, config);
        if (r >= 0)
                r = rule_set_load(host->kernel, world->monitor, config, &spaces, &world->rules);
        if (r >= 0)
                r = irqbalance_refresh(&world->irqbalance, host->kernel, world->monitor, &host->topology,
                                       &(IrqbalanceRequest){});
        if (r < 0)
                return log_error_errno(r, "Cannot read the rules");
        world->stale = STALE_ALL & ~STALE_TOPOLOGY;
        return 0;
}

void world_forget_rules(World *world) {
        roster_clear(&world->roster, &world->state);
        world->stale |= STALE_RULES;
}

int world_load_state(World *world, bool owner) {
        State state;
        int r = state_load(world->host.kernel, &world->host.topology, owner, &state);

        if (r < 0)
                return r;
        world_forget_rules(world);
        state.history = TAKE_STRUCT(world->state.history);
        state_done(&world->state);
        world->state = state;
        world->stale |= STALE_ALL & ~STALE_TOPOLOGY;
        return 0;
}

void world_done(World *world) {
        roster_clear(&world->roster, &world->state);
        vector_done(&world->sightings);
        device_matches_done(&world->matches);
        state_done(&world->state);
        mistakes_done(&world->refused_rules);
        irqbalance_settings_done(&world->irqbalance);
        rule_set_done(&world->rules);
        free(world->config);
        host_done(&world->host);
}

int world_reload_rules(World *world) {
        _cleanup_(rule_set_done) RuleSet rules = {};
        IdSpaces spaces = topology_id_spaces(&world->host.topology);
        int r = rule_set_load(world->host.kernel, world->monitor, world->config, &spaces, &rules);

        if (r < 0)
                return r;
        mistakes_done(&world->refused_rules);
        if (rules.mistakes.n > 0) {
                world->refused_rules = TAKE_STRUCT(rules.mistakes);
                return -EINVAL;
        }
        world_forget_rules(world);
        device_matches_done(&world->matches);
        rule_set_done(&world->rules);
        world->rules = TAKE_STRUCT(rules);
        return 0;
}

static int refresh_irqbalance(World *world) {
        const IrqbalanceFlags *flags = &world->irqbalance.in_force.flags;
        State *state = &world->state;
        int r = irqbalance_refresh(&world->irqbalance, world->host.kernel, world->monitor, &world->host.topology,
                                   &state->irqbalance);

        if (r < 0)
                return r;
        if (r == REQUEST_LAPSED) {
                irqbalance_request_done(&state->irqbalance);
                state->changed = true;
        }

        if (streq_ptr(state->script, flags->script))
                return 0;
        FOREACH(record, state->records.irqs)
                record->script = (ScriptVerdict){};
        state->changed = true;
        return replace_string(&state->script, flags->script);
}

/* A registered PID's rule goes with the last of its descendants. */
static void drop_finished_registrations(World *world) {
        size_t first = world->roster.services.n - world->state.registrations.n;

        for (size_t i = world->roster.services.n; i-- > first;) {
                Service *service = &world->roster.services.items[i];

                if (service->rule->match.pid == 0 || service_is_running(service))
                        continue;
                FOREACH(instance, service->instances)
                        instance_free(*instance);
                vector_done(&service->instances);
                vector_remove(&world->roster.services, i);
                state_unregister(&world->state, &world->state.registrations.items[i - first]);
        }
}

static bool any_is_member(const World *world) {
        FOREACH(sighting, world->sightings)
                if (members_find(&world->state.members, sighting->pid))
                        return true;
        return false;
}

static int refresh_services(World *world, Stale stale, usec_t time) {
        Roster *roster = &world->roster;
        int r = 0;

        world->sighted_member = any_is_member(world);
        if ((stale & STALE_RULES) && !world->services_off)
                r = roster_set_rules(roster, &world->state, &world->rules);
        if (r >= 0 && (stale & STALE_UNITS))
                r = roster_list_units(roster, world->host.kernel, &world->state.drop_ins);
        if (r >= 0 && ((stale & (STALE_PROCESSES | STALE_UNITS)) || world->sightings.n > 0))
                r = roster_update(roster, &world->state, &world->host,
                                  stale & STALE_PROCESSES ? NULL : &world->sightings);
        if (r < 0) {
                /* Half a scan cannot be carried on from. */
                world_forget_rules(world);
                return r;
        }
        world->sighted_member |= any_is_member(world);
        vector_done(&world->sightings);
        if (!world->services_off)
                drop_finished_registrations(world);
        r = roster_resolve(roster, &world->host, &world->matches, stale & STALE_SELECTORS, time)
                    ?: host_run_queries(&world->host);
        return r > 0 ? roster_resolve(roster, &world->host, &world->matches, false, time) : r;
}

/* Answers can lead to further questions: a route to a link, and the link to its steering. */
static int refresh_matches(World *world) {
        Host *host = &world->host;
        int r;

        host_forget_unused_answers(host);
        host_expire_answers(host, QUERY_PATH | QUERY_ROUTE | QUERY_STEERING);
        r = host_run_queries(host);
        if (r < 0)
                return r;
        do
                r = device_matches_build(host, &world->rules, &world->matches) ?: host_run_queries(host);
        while (r > 0);
        return r;
}

static Stale with_consequences(Stale stale) {
        if (stale & STALE_TOPOLOGY)
                stale |= STALE_ISOLATION | STALE_DEVICES | STALE_PROCESSES;
        if (stale & STALE_RULES)
                stale |= STALE_PROCESSES | STALE_UNITS | STALE_SELECTORS;
        if (stale & STALE_DEVICES)
                stale |= STALE_SELECTORS;
        return stale;
}

int world_refresh(World *world, usec_t time) {
        Host *host = &world->host;
        Stale stale = world->stale = with_consequences(world->stale);
        int r = 0;

        if (stale & STALE_TOPOLOGY)
                r = host_read_topology(host);
        if (r >= 0 && (stale & STALE_ISOLATION))
                r = isolation_read(host->kernel, &host->topology, &host->isolation);
        if (r >= 0 && (stale & STALE_DEVICES))
                r = host_read_inventory(host);
        if (r >= 0 && (stale & STALE_DEVICES))
                r = records_sync(&world->state.records, &host->inventory);
        if (r >= 0 && (stale & STALE_IRQBALANCE))
                r = refresh_irqbalance(world);
        if (r >= 0 && (stale & STALE_SELECTORS))
                r = refresh_matches(world);
        if (r >= 0)
                r = refresh_services(world, stale, time);
        if (r >= 0 && world->roster.services.n > 0 && ((stale & STALE_PROCESSES) || world->state.drop_ins.n > 0))
                r = host_read_memory(host, time);
        if (r < 0)
                return r;

        records_observe(&world->state.records, &host->inventory, time, world_interval(world));
        world->stale = 0;
        return 0;
}

int world_read_figures(World *world, usec_t time) {
        _cleanup_(load_done) Load counts = {};
        int r = load_sample(&counts, world->host.kernel, time);

        if (r < 0)
                return r;
        FOREACH(irq, world->host.inventory.irqs)
                records_count_served(&world->state.records, &world->host, irq, world_match(world, irq->device)->node,
                                     load_of_irq(&counts, irq->number).count);
        return host_read_memory(&world->host, time);
}

usec_t world_interval(const World *world) {
        return world->rules.interval ?: world->irqbalance.in_force.flags.interval ?: INTERVAL_DEFAULT;
}

bool world_is_unsafe(const World *world) {
        return world->rules.mistakes.grave || world->irqbalance.files.mistakes.grave;
}
