/* SPDX-License-Identifier: MIT */
#include "state/state.h"
#include "rules/limits.h"

const char *knob_kind_name(KnobKind kind) {
        static const char *const names[N_KNOB_KINDS] = { "xps_cpus", "rps_cpus", "rps_flow_cnt",
                                                         "rps_sock_flow_entries", "napi_thread" };

        return names[kind];
}

int knob_compare(const void *a, const void *b) {
        const Knob *x = a, *y = b;
        int by_setting = COMPARE(x->ifindex, y->ifindex) ?: COMPARE(x->kind, y->kind);

        return by_setting ?: COMPARE(x->number, y->number) ?: COMPARE(x->start, y->start);
}

void knobs_done(Knobs *knobs) {
        FOREACH(knob, *knobs)
                free(knob->value);
        vector_done(knobs);
}

static int compare_drop_in(const void *unit, const void *drop_in) {
        return strcmp(unit, ((const DropIn *) drop_in)->unit);
}

static void drop_in_done(DropIn *drop_in) {
        free(drop_in->unit);
        free(drop_in->text);
        free(drop_in->cpus);
        free(drop_in->nodes);
}

DropIn *drop_ins_find(const DropIns *drop_ins, const char *unit) {
        return vector_find(drop_ins, unit, compare_drop_in);
}

int drop_ins_put(DropIns *drop_ins, const char *unit, const char *text, Set cpus, Set nodes) {
        _cleanup_(drop_in_done) DropIn fresh = { .unit = strdup(unit), .text = strdup(text) };
        DropIn *slot = drop_ins_find(drop_ins, unit);

        if (!fresh.unit || !fresh.text || packed_store(&fresh.cpus, cpus) < 0 || packed_store(&fresh.nodes, nodes) < 0)
                return -ENOMEM;
        if (!slot && !(slot = vector_insert(drop_ins, vector_bound(drop_ins, unit, compare_drop_in))))
                return -ENOMEM;
        drop_in_done(slot);
        *slot = TAKE_STRUCT(fresh);
        return 0;
}

void drop_ins_remove(DropIns *drop_ins, size_t index) {
        drop_in_done(&drop_ins->items[index]);
        vector_remove(drop_ins, index);
}

void drop_ins_done(DropIns *drop_ins) {
        FOREACH(drop_in, *drop_ins)
                drop_in_done(drop_in);
        vector_done(drop_ins);
}

static void registration_done(Registration *registration) {
        rule_unref(registration->rule);
        strings_done(&registration->options);
}

Registration *state_find_registration(const State *state, const char *name) {
        FOREACH(registration, state->registrations) {
                const char *known = registration->rule->name;

                if (streq(known, name) || streq_ptr(startswith(known, name), ".service") ||
                    streq_ptr(startswith(name, known), ".service") ||
                    (registration->rule->match.pid > 0 && streq_ptr(startswith(known, "pid-"), name)))
                        return registration;
        }
        return NULL;
}

void state_unregister(State *state, Registration *registration) {
        registration_done(registration);
        vector_remove(&state->registrations, registration - state->registrations.items);
        state->changed = true;
}

int state_register(State *state, const Topology *topology, const char *name, pid_t pid, uint64_t start,
                   const Strings *options, Reason *why) {
        _cleanup_(registration_done) Registration fresh = {};
        Registration *slot = state_find_registration(state, name);
        IdSpaces spaces = topology_id_spaces(topology);
        int r;

        if (!slot && state->registrations.n >= REGISTRATIONS_MAX)
                return reason_invalid(why, "there are already %d registrations, which is the limit", REGISTRATIONS_MAX);
        r = rule_from_options(name, pid, start, options, &spaces, &fresh.rule, why);
        if (r < 0)
                return r;
        FOREACH(option, *options)
                if (strings_add(&fresh.options, *option) < 0)
                        return -ENOMEM;

        if (!slot && !(slot = vector_push(&state->registrations)))
                return -ENOMEM;
        registration_done(slot);
        *slot = TAKE_STRUCT(fresh);
        state->changed = true;
        return 0;
}

void state_done(State *state) {
        records_done(&state->records);
        members_done(&state->members);
        knobs_done(&state->knobs);
        drop_ins_done(&state->drop_ins);
        FOREACH(registration, state->registrations)
                registration_done(registration);
        vector_done(&state->registrations);
        irqbalance_request_done(&state->irqbalance);
        history_done(&state->history);
        free(state->script);
        *state = (State){};
}
