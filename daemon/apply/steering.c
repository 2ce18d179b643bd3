/* SPDX-License-Identifier: MIT */
#include "apply/parts.h"
#include "base/log.h"

static bool holds_cpus(const Knob *knob) {
        return knob->kind != KNOB_QUEUE_FLOWS && knob->kind != KNOB_SOCKET_FLOWS;
}

static int knob_path(const Host *host, const Knob *knob, char path[static 128]) {
        const Link *link = inventory_link_by_index(&host->inventory, knob->ifindex);

        if (knob->kind == KNOB_SOCKET_FLOWS)
                text_format(path, 128, "proc/sys/net/core/%s", knob_kind_name(knob->kind));
        else if (link)
                text_format(path, 128, "sys/class/net/%s/queues/%s-%d/%s", link->name,
                            knob->kind == KNOB_XPS ? "tx" : "rx", knob->number, knob_kind_name(knob->kind));
        else
                return -ENOENT;
        return 0;
}

/* A fact that is absent gives -ENOENT. */
static int require(int r) {
        return r == FACT_ABSENT ? -ENOENT : MIN(r, 0);
}

static int check_thread(const Kernel *kernel, const Knob *knob) {
        ProcessStat stat;
        int r = require(process_read(kernel, knob->number, &stat));

        return r < 0 || stat.start == knob->start ? r : -ENOENT;
}

/* Sets of CPUs come as lists, whatever the file's own format. */
static int knob_read(const Host *host, const Knob *knob, char value[static SET_TEXT_MAX]) {
        char path[128];
        Set cpus;
        int r;

        if (knob->kind == KNOB_NAPI_THREAD)
                r = check_thread(host->kernel, knob)
                            ?: require(thread_get_affinity(host->kernel, knob->number, knob->number, &cpus));
        else if (holds_cpus(knob))
                r = knob_path(host, knob, path) ?: require(kernel_read_mask(host->kernel, &cpus, "%s", path));
        else
                return knob_path(host, knob, path) ?: require(kernel_read_value(host->kernel, value, 32, "%s", path));
        if (r >= 0)
                set_format_list(cpus, value);
        return r;
}

static int knob_write(const Host *host, const Knob *knob) {
        char path[128];
        Set cpus = {};
        int r = holds_cpus(knob) ? set_parse_list(knob->value, &cpus) : 0;

        if (knob->kind == KNOB_NAPI_THREAD)
                return r ?: check_thread(host->kernel, knob) ?: thread_set_affinity(host->kernel, knob->number, knob->number, &cpus);
        r = r ?: knob_path(host, knob, path);
        return r ?: kernel_write_value(host->kernel, holds_cpus(knob) ? SET_MASK(cpus) : knob->value, "%s", path);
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
