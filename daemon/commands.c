/* SPDX-License-Identifier: MIT */
/* What an authorized caller can ask of the daemon. */

#include <systemd/sd-daemon.h>

#include "base/bus-names.h"
#include "base/log.h"
#include "manager.h"

#define fail(error, name, ...) (sd_bus_error_setf((error), (name), __VA_ARGS__), -EINVAL)

/* Runs the pass that makes the change take effect. */
static int act(Manager *manager, sd_bus_error *error) {
        int r = manager_update_mode(manager);

        manager->cause = CAUSE_RULES;
        manager->news = true;
        /* Whatever was being retried slowly deserves a fresh try. */
        FOREACH(record, manager->world.state.records.irqs)
                if (!record_contested(record))
                        record->retry_at = 0;

        int q = reconcile(manager);
        status_cache_invalidate(&manager->cache);
        manager_check_progress(manager);
        if (r < 0)
                return fail(error, BUS_ERROR_FAILED, "The daemon cannot start acting (%s); see its log.", strerror(-r));
        if (q >= 0 && manager->status.store_error < 0)
                return fail(
                        error, BUS_ERROR_FAILED,
                        "The change is in force, but cannot be saved in /run (%s), so it will not outlast the daemon.",
                        strerror(-manager->status.store_error));
        return q;
}

static int refuse_mistakes(const Mistakes *mistakes, sd_bus_error *error) {
        char text[16384] = "";

        FOREACH(message, mistakes->messages)
                if (strlen(text) + 1100 < sizeof(text))
                        APPEND(text, "%s\n", ESCAPE(*message));
        return fail(error, BUS_ERROR_BAD_RULES, "%sThe running rules are kept.", text);
}

int manager_reload(Manager *manager, sd_bus_error *error) {
        World *world = &manager->world;
        int r;

        (void) sd_notify(false, "RELOADING=1");
        r = world_reload_rules(world);
        if (r == -EINVAL) {
                FOREACH(message, world->refused_rules.messages)
                        log_error("%s", *message);
                log_error("The running rules are kept.");
                manager->news = true;
                status_cache_invalidate(&manager->cache);
                manager_check_progress(manager);
                r = refuse_mistakes(&world->refused_rules, error);
        } else if (r >= 0) {
                usec_t next_tick;

                world->stale |= STALE_DEVICES | STALE_ISOLATION | STALE_IRQBALANCE;
                r = act(manager, error);
                if (sd_event_source_get_time(manager->tick, &next_tick) >= 0)
                        (void) sd_event_source_set_time(manager->tick, MIN(next_tick, now() + world_interval(world)));
        }
        (void) sd_notify(false, "READY=1");
        return r;
}

static int revert(Manager *manager, sd_bus_error *error) {
        unsigned n_failed;
        int r;

        manager->world.state.paused = true;
        (void) manager_update_mode(manager);
        r = reconcile_revert(manager);
        n_failed = manager->n_failed;

        int q = act(manager, r < 0 || n_failed > 0 ? NULL : error);
        if (r >= 0 && n_failed > 0)
                return fail(error, BUS_ERROR_FAILED,
                            "The daemon is paused, but the kernel refused to restore %u setting%s; see its log, and "
                            "try again.",
                            n_failed, plural(n_failed));
        return r ?: q;
}

static int register_subject(Manager *manager, const Command *command, sd_bus_error *error) {
        World *world = &manager->world;
        const char *name = command->subject;
        ProcessStat process = {};
        char pid_name[32];
        uint64_t pid;
        Reason why;
        int r;

        if (parse_unsigned(name, INT_MAX, &pid) >= 0) {
                if (process_read(world->host.kernel, (pid_t) pid, &process) != FACT_FOUND)
                        return fail(error, BUS_ERROR_FAILED, "There is no process %s.", name);
                if (process.kernel || pid == 1)
                        return fail(error, BUS_ERROR_FAILED, "PID 1 and kernel threads are never placed.");
                name = FORMAT(pid_name, "pid-%d", process.id);
        }

        world_forget_rules(world);
        r = state_register(&world->state, &world->host.topology, name, process.id, process.start, &command->words,
                           &why);
        if (r < 0)
                (void) reconcile(manager);
        if (r == -EINVAL)
                return fail(error, BUS_ERROR_BAD_RULES, "%s", ESCAPE(why.text));
        return r ?: act(manager, error);
}

static int unregister_subject(Manager *manager, const Command *command, sd_bus_error *error) {
        Registration *registration = state_find_registration(&manager->world.state, command->subject);

        if (!registration)
                return fail(error, BUS_ERROR_NO_SUCH_RULE,
                            "%s is not registered; 'numatunectl services' lists what is.", ESCAPE(command->subject));
        world_forget_rules(&manager->world);
        state_unregister(&manager->world.state, registration);
        return act(manager, error);
}

static int build_request(const Command *command, const IrqbalanceRequest *current, IrqbalanceRequest *request) {
        int r;

        if (command->verb == VERB_IRQBALANCE_START)
                return irqbalance_request_copy(request, &(IrqbalanceRequest){ .arguments = command->words,
                                                                              .mask = (char *) command->mask,
                                                                              .list = (char *) command->list });
        r = irqbalance_request_copy(request, current);
        if (r < 0)
                return r;
        return irqbalance_request_set(request, command->subject, command->value);
}

static int take_irqbalance_request(Manager *manager, const Command *command, sd_bus_error *error) {
        _cleanup_(irqbalance_request_done) IrqbalanceRequest request = {};
        _cleanup_(irqbalance_done) Irqbalance trial = {};
        World *world = &manager->world;
        Reason why = { .text = "expected cpus, irqs, rescan, or sleep with a number of seconds" };
        int r;

        /* The caller has only just edited the file, and inotify may not have told us yet. */
        world->stale |= STALE_IRQBALANCE | STALE_ISOLATION;
        r = world_refresh(world, now());
        manager->coherent = r >= 0;
        r = r ?: build_request(command, &world->state.irqbalance, &request);
        request.fingerprint = irqbalance_files_fingerprint(&world->irqbalance.files);
        r = r ?: irqbalance_combine(&world->irqbalance.files, &request, &world->host.topology, &trial, &why);
        world->stale |= STALE_IRQBALANCE | STALE_DEVICES;
        if (r < 0) {
                manager_schedule_pass(manager);
                return r == -EINVAL ? fail(error, BUS_ERROR_BAD_RULES, "%s", ESCAPE(why.text)) : r;
        }

        irqbalance_request_done(&world->state.irqbalance);
        world->state.irqbalance = TAKE_STRUCT(request);
        if (command->verb == VERB_IRQBALANCE_START && !command->oneshot)
                world->state.halted = false;
        if (command->verb == VERB_IRQBALANCE_START || streq(command->subject, "rescan"))
                FOREACH(record, world->state.records.irqs)
                        record->script.asked = false;
        world->state.changed = true;

        manager->irqs_once = command->oneshot;
        r = act(manager, error);
        manager->irqs_once = false;
        return r;
}

int manager_run_command(void *userdata, const Command *command, sd_bus_error *error) {
        Manager *manager = userdata;
        State *state = &manager->world.state;

        if (command->verb == VERB_RELOAD)
                return manager_reload(manager, error);
        if (manager->options.dry_run)
                return fail(error, BUS_ERROR_FAILED, "This daemon was started with --dry-run, and changes nothing.");
        if (manager_take_lock(manager) < 0)
                return fail(error, BUS_ERROR_FAILED, "This daemon cannot take charge of the host; see its log.");

        switch (command->verb) {
        case VERB_REVERT:
                return revert(manager, error);
        case VERB_REGISTER:
                return register_subject(manager, command, error);
        case VERB_UNREGISTER:
                return unregister_subject(manager, command, error);
        case VERB_IRQBALANCE_START:
        case VERB_IRQBALANCE_SET:
                return take_irqbalance_request(manager, command, error);
        case VERB_IRQBALANCE_STOP:
                state->halted = true;
                break;
        case VERB_PAUSE:
                state->paused = true;
                break;
        default:
                state->paused = state->halted = false;
                manager->world.stale |= STALE_DEVICES | STALE_ISOLATION | STALE_PROCESSES;
        }
        state->changed = true;
        return act(manager, error);
}
