/* SPDX-License-Identifier: MIT */
#include "apply/parts.h"
#include "base/log.h"
#include "workloads/units.h"

#define FOLDER "run/systemd/system/%s.d"
#define RELOAD_OWED_PATH STATE_DIRECTORY "/reload-owed"

bool apply_reload_is_owed(const Kernel *kernel) {
        return kernel_exists(kernel, RELOAD_OWED_PATH);
}

void apply_reload_done(const Kernel *kernel) {
        (void) kernel_remove(kernel, RELOAD_OWED_PATH, 0);
}

static void owe_reload(const Kernel *kernel) {
        if (kernel_is_live(kernel))
                (void) kernel_replace_file(kernel, RELOAD_OWED_PATH, "");
}

static bool remove_drop_in(World *world, size_t index) {
        const Kernel *kernel = world->host.kernel;
        const char *unit = world->state.drop_ins.items[index].unit;
        char path[PATH_MAX];
        bool existed = kernel_exists(kernel, "%s", FORMAT(path, FOLDER "/" DROP_IN_NAME, unit));

        if (existed) {
                owe_reload(kernel);
                if (kernel_remove(kernel, path, 0) < 0)
                        return false;
                (void) kernel_remove(kernel, FORMAT(path, FOLDER, unit), AT_REMOVEDIR);
                log_info("%s: removed its drop-in.", unit);
        }
        drop_ins_remove(&world->state.drop_ins, index);
        world->state.changed = true;
        return existed;
}

static bool would_stop_unit(const Topology *topology, const DropIn *drop_in) {
        Set cpus = unpack(drop_in->cpus), nodes = unpack(drop_in->nodes);

        return (!set_empty(cpus) && !set_overlaps(cpus, topology->online)) ||
               (!set_empty(nodes) && !set_overlaps(nodes, topology->memory_nodes));
}

bool apply_prune_drop_ins(World *world, bool all) {
        bool removed = false;

        for (size_t i = world->state.drop_ins.n; i-- > 0;)
                if (all || would_stop_unit(&world->host.topology, &world->state.drop_ins.items[i]))
                        removed |= remove_drop_in(world, i);
        return removed;
}

/* A drop-in's original is its absence. An entry with no text stands for a file that may exist. */
int drop_ins_note(Applier *applier) {
        State *state = &applier->world->state;

        FOREACH(wanted, applier->plan->drop_ins) {
                if (drop_ins_find(&state->drop_ins, wanted->unit))
                        continue;
                if (drop_ins_put(&state->drop_ins, wanted->unit, "", (Set){}, (Set){}) < 0)
                        return -ENOMEM;
                state->changed = true;
                applier->world->stale |= STALE_UNITS;
        }
        return 0;
}

static int write_drop_in(Applier *applier, const DropIn *wanted) {
        State *state = &applier->world->state;
        const Kernel *kernel = applier->world->host.kernel;
        DropIn *known = drop_ins_find(&state->drop_ins, wanted->unit);
        char path[PATH_MAX];
        int r;

        FORMAT(path, FOLDER "/" DROP_IN_NAME, wanted->unit);
        if (streq(known->text, wanted->text) && (!applier->thorough || kernel_exists(kernel, "%s", path)))
                return 0;

        owe_reload(kernel);
        r = kernel_replace_file(kernel, path, wanted->text);
        if (r < 0) {
                if (!known->refused)
                        log_warning_errno(r, "%s: cannot write its drop-in", wanted->unit);
                known->refused = true;
                applier->n_failed++;
                return 0;
        }
        log_info("%s: wrote a drop-in for its next start.", wanted->unit);
        applier->drop_ins_changed = state->changed = true;
        return drop_ins_put(&state->drop_ins, wanted->unit, wanted->text, unpack(wanted->cpus), unpack(wanted->nodes));
}

int drop_ins_write(Applier *applier) {
        World *world = applier->world;
        int r = 0;

        for (size_t i = world->state.drop_ins.n; i-- > 0;)
                if (!drop_ins_find(&applier->plan->drop_ins, world->state.drop_ins.items[i].unit))
                        applier->drop_ins_changed |= remove_drop_in(world, i);
        if (applier->store_error >= 0)
                FOREACH(wanted, applier->plan->drop_ins)
                        r = r ?: write_drop_in(applier, wanted);
        /* One that could not be brought up to date must at least do no harm. */
        applier->drop_ins_changed |= apply_prune_drop_ins(world, false);
        return r;
}
