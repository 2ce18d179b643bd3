/* SPDX-License-Identifier: MIT */
/* The pass: read what is stale, plan, and write the difference. */

#include "base/log.h"
#include "manager.h"
#include "state/state-file.h"

/* Each round learns of at least one more CPU that is out of vectors. */
#define VECTOR_ROUNDS_MAX 16
/* Each round catches the threads that were born during the last. */
#define REVERT_ROUNDS_MAX 16
/* In a storm, passes take at most a third of the time. */
#define REST_PER_WORK 2
#define REST_MAX (500 * USEC_PER_MSEC)
#define REST_AFTER_BYSTANDERS (40 * USEC_PER_MSEC)
#define MEASURE_AFTER (600 * USEC_PER_MSEC)
#define RETRY_AFTER (5 * USEC_PER_SEC)

static void log_irqbalance_remarks(Manager *manager) {
        const World *world = &manager->world;
        char remark[1024];

        if (manager->said.n > 256)
                strings_done(&manager->said);
        FOREACH(message, world->irqbalance.files.mistakes.messages)
                manager_say_once(manager, LOG_ERR, *message);
        FOREACH(message, world->irqbalance.refused.messages)
                manager_say_once(manager, LOG_ERR, FORMAT(remark, "%s; the earlier settings still apply", *message));
        FOREACH(flag, world->irqbalance.in_force.flags.meaningless)
                manager_say_once(manager, LOG_INFO,
                                 FORMAT(remark, "irqbalance's %s has no meaning here, and is ignored.", *flag));
}

static void log_intentions(const World *world, const Plan *plan) {
        FOREACH(device, plan->devices) {
                unsigned n = 0;

                FOREACH(irq, device->device->irqs)
                        n += !!plan_of_irq(plan, world, *irq)->move_to;
                if (n > 0)
                        log_info("%s: would move %u interrupt%s; the device is %s.", device->device->name, n, plural(n),
                                 device->choice.reason.text);
        }
        FOREACH(service, plan->services)
                if (service->n_moves > 0)
                        log_info("%s: would move %u thread%s; the service is %s.", INSTANCE_TITLE(service->instance),
                                 service->n_moves, plural(service->n_moves), service->choice.reason.text);
}

static int refresh(Manager *manager, usec_t time) {
        World *world = &manager->world;
        bool irqbalance = world->stale & STALE_IRQBALANCE;
        size_t n_registrations = world->state.registrations.n;
        int r;

        if ((world->stale & STALE_RULES) && !manager->options.oneshot)
                watch_follow_rules(&manager->watch);
        r = world_refresh(world, time);
        if (r >= 0 && irqbalance) {
                log_irqbalance_remarks(manager);
                /* A mended file may let us act, which takes the lock and reads the state anew. */
                if (!manager->options.revert && manager_update_mode(manager) >= 0 && world->stale)
                        r = world_refresh(world, time);
        }
        if (world->state.registrations.n < n_registrations && !manager->options.oneshot)
                watch_follow_rules(&manager->watch);
        manager->coherent = r >= 0;
        return r;
}

static int apply(Manager *manager, Applier *applier) {
        History *history = &manager->world.state.history;
        int r = apply_plan(applier);

        if (applier->store_error < 0 && manager->status.store_error >= 0)
                log_error_errno(applier->store_error,
                                "Cannot save the state, so nothing more is changed that could not be undone");
        manager->status.store_error = applier->store_error;
        manager->n_failed = applier->n_failed;
        manager->news |= applier->n_irqs_moved > 0 || applier->drop_ins_changed;
        if (applier->drop_ins_changed)
                systemd_reload(&manager->systemd);

        if (manager->stale_since > 0 &&
            applier->n_irqs_moved + applier->n_threads_moved + applier->n_settings_written > 0) {
                history->repair_last = now() - TAKE(manager->stale_since, 0);
                history->repair_total += history->repair_last;
                history->repairs++;
        }
        FOREACH(placement, history->placements)
                if (history->n_placements - (history->placements.items + history->placements.n - placement) >=
                    manager->n_announced) {
                        StatusPlacement announcement = status_draft_placement(placement);

                        bus_announce_placement(&manager->bus, &announcement);
                }
        manager->news |= manager->n_announced != history->n_placements;
        manager->n_announced = history->n_placements;
        return r;
}

/* Notes what the next passes have to come back to. */
static void review(Manager *manager, const Plan *plan, usec_t time) {
        manager->measuring = false;
        manager->unsettled = manager->status.store_error < 0;
        FOREACH(service, plan->services)
                manager->measuring |= service->state == SERVICE_MEASURING;
        FOREACH(irq, plan->irqs)
                manager->unsettled |= !irq_reason_is_left_alone(irq->reason) && irq->reason > REASON_MADE_ROOM &&
                                      irq->reason != REASON_FOREIGN;
        FOREACH(device, plan->devices)
                manager->unsettled |= device->spill || device->spill_streak > 0;
        FOREACH(strain, manager->world.state.records.strain)
                manager->unsettled |= *strain > 0;
        manager->unsettled |= manager->n_failed > 0;
        if (manager->measuring)
                manager_wake_at(manager, time + MEASURE_AFTER);
}

/* Returns 1 if the plan has to be made again. */
static int plan_and_apply(Manager *manager, Stale stale, usec_t time) {
        _cleanup_(plan_done) Plan plan = {};
        World *world = &manager->world;
        Applier applier = {
                world,
                &plan,
                manager->cause,
                time,
                .move_irqs =
                        (manager->status.mode == MODE_ACTING || manager->irqs_once) && manager->status.irq_error >= 0,
                .thorough = stale & (STALE_TOPOLOGY | STALE_DEVICES | STALE_SELECTORS | STALE_RULES | STALE_ISOLATION |
                                     STALE_IRQBALANCE),
        };
        int r;

        if (manager_is_acting(manager) && applier.move_irqs)
                apply_probe_irqs(world);
        r = scripts_ask(manager) ?: plan_make(world, TAKE(manager->new_sample, false), &plan);
        if (r < 0)
                return r;

        /* After a single pass, nobody would be there to keep a drop-in current. */
        if (manager->options.oneshot && kernel_is_live(world->host.kernel))
                drop_ins_done(&plan.drop_ins);
        if (manager_is_acting(manager))
                r = apply(manager, &applier);
        else if ((stale & STALE_RULES) && manager->status.mode != MODE_PAUSED)
                log_intentions(world, &plan);
        if (!manager_is_acting(manager) && manager->lock >= 0) {
                if (apply_prune_drop_ins(world, false))
                        systemd_reload(&manager->systemd);
                manager->status.store_error = state_store(&world->state, world->host.kernel);
        }

        review(manager, &plan, time);
        return r ?: migration_advance(manager, &plan, time) ?: applier.out_of_vectors;
}

static void take_baselines(World *world) {
        FOREACH(irq, world->host.inventory.irqs)
                if (!world_record(world, irq)->counted)
                        records_count_served(&world->state.records, &world->host, irq,
                                             world_match(world, irq->device)->node,
                                             load_of_irq(&world->host.load, irq->number).count);
}

static int conclude(Manager *manager, int r) {
        if (r < 0 && !manager->failing)
                log_error_errno(r, "A pass failed, and will be tried again");
        manager->failing = r < 0;
        manager->cause = CAUSE_DRIFT;
        manager->stale_since = 0;
        manager->world.state.history.passes++;
        if (r < 0) {
                manager->coherent = false;
                manager_wake_at(manager, now() + RETRY_AFTER);
        } else if (manager->world.stale || manager->world.sightings.n > 0)
                manager_schedule_pass(manager);
        if (manager->news || !manager->ready || manager->bus.unanswered.n > 0)
                manager_check_progress(manager);
        return r;
}

int reconcile(Manager *manager) {
        World *world = &manager->world;
        Stale stale = world->stale;
        usec_t time = now();
        int r = refresh(manager, time);

        (void) sd_event_source_set_enabled(manager->pass, SD_EVENT_OFF);
        manager->news |= stale & (STALE_TOPOLOGY | STALE_DEVICES | STALE_RULES | STALE_UNITS | STALE_IRQBALANCE);
        for (int round = 0; r >= 0 && round < VECTOR_ROUNDS_MAX; round++)
                if ((r = plan_and_apply(manager, stale, time)) == 0)
                        break;
        if (r > 0)
                manager_schedule_pass(manager);
        if (r >= 0 && !manager->options.oneshot && (stale & (STALE_TOPOLOGY | STALE_DEVICES)))
                take_baselines(world);

        manager->not_before = now() + MIN(REST_PER_WORK * (now() - time), REST_MAX);
        return conclude(manager, MIN(r, 0));
}

bool reconcile_dismiss_sightings(Manager *manager) {
        usec_t time = now();

        if (manager->world.stale || !manager->coherent || refresh(manager, time) < 0 || manager->world.sighted_member)
                return false;
        manager->cause = CAUSE_DRIFT;
        manager->stale_since = 0;
        manager->not_before = now() + REST_AFTER_BYSTANDERS;
        return true;
}

static int revert_once(Manager *manager) {
        _cleanup_(plan_done) Plan plan = {};
        World *world = &manager->world;
        Applier applier = { world, &plan, CAUSE_REVERT, now(), .move_irqs = true, .thorough = true };
        int r;

        world->stale |= STALE_PROCESSES;
        world->state.changed = true;
        r = refresh(manager, applier.time) ?: plan_make_revert(world, &plan) ?: apply(manager, &applier);
        return r ?: applier.n_threads_moved > 0;
}

int reconcile_revert(Manager *manager) {
        World *world = &manager->world;
        int r = 1;

        worker_stop(&manager->mover);
        world_forget_rules(world);
        world->services_off = true;
        world->stale |= STALE_DEVICES;
        for (int round = 0; r > 0 && round < REVERT_ROUNDS_MAX; round++)
                r = revert_once(manager);

        world->services_off = false;
        world_forget_rules(world);
        manager->coherent = false;
        return MIN(r, 0);
}
