/* SPDX-License-Identifier: MIT */
#include "apply/parts.h"
#include "base/log.h"

static const char *link_name(const Host *host, const Knob *knob) {
        const Link *link = inventory_link_by_index(&host->inventory, knob->ifindex);

        return link ? link->name : NULL;
}

static SteeringSetting knob_setting(const Knob *knob) {
        return (SteeringSetting){ (SteeringKind) knob->kind, knob->ifindex, knob->number, knob->start, knob->value };
}

static int knob_read(const Host *host, const Knob *knob, char value[static SET_TEXT_MAX]) {
        SteeringSetting setting = knob_setting(knob);
        int r = steering_setting_read(host->kernel, link_name(host, knob), &setting, value);

        return r == FACT_ABSENT ? -ENOENT : r;
}

static int knob_write(const Host *host, const Knob *knob) {
        SteeringSetting setting = knob_setting(knob);

        return steering_setting_write(host->kernel, link_name(host, knob), &setting);
}

static int differs(const Host *host, const Knob *knob, char value[static SET_TEXT_MAX]) {
        int r = knob_read(host, knob, value);

        if (r < 0)
                return is_shortage(r) ? r : 0;
        /* The host's flow table is shared, so one that is larger than we need stays. */
        if (knob->kind == KNOB_SOCKET_FLOWS && !knob->saved)
                return strtoul(value, NULL, 10) < strtoul(knob->value, NULL, 10);
        return !streq(value, knob->value);
}

int steering_note_originals(Applier *applier) {
        State *state = &applier->world->state;
        char value[SET_TEXT_MAX];

        if (!applier->thorough || !applier->move_irqs)
                return 0;
        FOREACH(knob, applier->plan->knobs) {
                _cleanup_free_ char *copy = NULL;
                Knob *original;
                int r;

                /* One that is right already is noted too: a driver may reset it before the next look. */
                if (vector_find(&state->knobs, knob, knob_compare))
                        continue;
                r = knob_read(&applier->world->host, knob, value);
                if (is_shortage(r))
                        return r;
                if (r < 0)
                        continue;
                copy = strdup(value);
                original = copy ? vector_insert(&state->knobs, vector_bound(&state->knobs, knob, knob_compare)) : NULL;
                if (!original)
                        return -ENOMEM;
                *original = *knob;
                original->value = TAKE_PTR(copy);
                state->changed = true;
        }
        return 0;
}

/* Returns 1 if it wrote, and 0 if there was no need or the queue has gone. */
static int set_knob(Applier *applier, const Knob *knob) {
        char value[SET_TEXT_MAX];
        int r = differs(&applier->world->host, knob, value);

        if (r <= 0)
                return r;
        r = knob_write(&applier->world->host, knob);

        if (r == -ENOENT || r == -ENODEV || r == -ESRCH)
                return 0;
        if (r < 0) {
                applier->world->state.history.refused_writes++;
                applier->n_failed++;
                return r;
        }
        applier->n_settings_written++;
        return 1;
}

static int restore_unwanted(Applier *applier) {
        State *state = &applier->world->state;

        for (size_t i = state->knobs.n; i-- > 0;) {
                Knob *original = &state->knobs.items[i];
                int r;

                if (vector_find(&applier->plan->knobs, original, knob_compare))
                        continue;
                r = original->saved ? set_knob(applier, original) : 0;
                if (is_shortage(r))
                        return r;
                if (r < 0)
                        log_warning("Cannot restore %s of queue %d to '%s'.", knob_kind_name(original->kind),
                                    original->number, original->value);
                free(original->value);
                vector_remove(&state->knobs, i);
                state->changed = true;
        }
        return 0;
}

int steering_write(Applier *applier) {
        const Knobs *knobs = &applier->plan->knobs;
        unsigned n_written = 0;
        char message[100];
        int r;

        if (!applier->thorough || !applier->move_irqs)
                return 0;
        r = restore_unwanted(applier);
        if (r < 0)
                return r;

        FOREACH(knob, *knobs) {
                Knob *original = vector_find(&applier->world->state.knobs, knob, knob_compare);
                const Link *link = knob->ifindex > 0
                                           ? inventory_link_by_index(&applier->world->host.inventory, knob->ifindex)
                                           : NULL;
                int result = original && original->saved ? set_knob(applier, knob) : 0;

                if (is_shortage(result))
                        return result;
                if (result < 0 && !original->refused)
                        log_warning_errno(result, "%s: cannot set %s", link ? link->name : "sysctl",
                                          knob_kind_name(knob->kind));
                if (original)
                        original->refused = result < 0;
                n_written += result > 0 && link;

                if (n_written > 0 && (knob + 1 == knobs->items + knobs->n || knob[1].ifindex != knob->ifindex)) {
                        FORMAT(message, "aligned %u steering setting%s with its interrupts.", n_written,
                               plural(n_written));
                        r = r ?: announce(applier, "device", link ? link->name : "", applier->cause, "", message, "");
                        n_written = 0;
                }
        }
        return r;
}
