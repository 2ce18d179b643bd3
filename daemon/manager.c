/* SPDX-License-Identifier: MIT */
#include <malloc.h>
#include <signal.h>
#include <sys/file.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "manager.h"
#include "state/state-file.h"

#define LOCK_PATH STATE_DIRECTORY "/lock"
/* While this exists, a drop-in keeps irqbalance.service from starting. */
#define ACTING_PATH STATE_DIRECTORY "/acting"

#define DEBOUNCE (10 * USEC_PER_MSEC)
/* A tool may empty a file and fill it again in two steps. */
#define DEBOUNCE_FILES (100 * USEC_PER_MSEC)
/* A driver may announce new queues before it has their interrupts, so look once more. */
#define ECHO_AFTER (400 * USEC_PER_MSEC)
#define EVENT_EXPLAINS_FOR (1500 * USEC_PER_MSEC)
#define TIDY_AFTER (300 * USEC_PER_MSEC)
/* At boot the bus starts after us. */
#define WAIT_FOR_BUS (300 * USEC_PER_MSEC)
#define WAIT_FOR_EFFECT (20 * USEC_PER_SEC)

/* Sets a timer, unless it is already set to fire sooner. */
static void arm(sd_event_source *timer, usec_t time) {
        usec_t set;

        if (sd_event_source_get_enabled(timer, NULL) > 0 && sd_event_source_get_time(timer, &set) >= 0 && set <= time)
                return;
        if (sd_event_source_set_time(timer, time) >= 0)
                (void) sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void disarm(sd_event_source *timer) {
        (void) sd_event_source_set_enabled(timer, SD_EVENT_OFF);
}

void manager_schedule_pass(Manager *manager) {
        manager->only_sightings = false;
        arm(manager->pass, MAX(now() + DEBOUNCE, manager->not_before));
}

void manager_wake_at(Manager *manager, usec_t time) {
        arm(manager->alarm, time);
}

void manager_check_progress(Manager *manager) {
        arm(manager->progress, 1);
        arm(manager->tidy, now() + TIDY_AFTER);
}

void manager_say_once(Manager *manager, int level, const char *message) {
        if (!strings_contain(&manager->said, message) && strings_add(&manager->said, message) >= 0)
                log_full(level, 0, NULL, "%s", message);
}

int manager_take_lock(Manager *manager) {
        const Kernel *kernel = manager->world.host.kernel;
        _cleanup_close_ int fd = -1;
        char pid[32];
        int r;

        if (manager->lock >= 0)
                return 0;
        r = kernel_make_directory(kernel, STATE_DIRECTORY);
        if (r >= 0)
                r = fd = kernel_open_confined(kernel, LOCK_PATH, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
        if (r < 0)
                return log_refusal(r,
                                   "Cannot write to %s/" STATE_DIRECTORY
                                   " (%s), so nothing could be undone. Run as root, or only watch with --dry-run.",
                                   kernel_root(kernel), strerror(-r));
        if (flock(fd, LOCK_EX | LOCK_NB) < 0)
                return log_refusal(-EBUSY, "Another numad-tune is already running on this host. Use numatunectl to "
                                           "drive it, or stop it first.");

        manager->coherent = false;
        manager_schedule_pass(manager);
        r = world_load_state(&manager->world, true);
        if (r < 0)
                return log_error_errno(r, "Cannot read the state");
        manager->lock = TAKE_FD(fd);
        if (!manager->options.oneshot)
                (void) kernel_replace_file(kernel, PID_PATH, FORMAT(pid, "%d\n", getpid()));
        return 0;
}

static void take_over(Manager *manager, bool acting) {
        const Kernel *kernel = manager->world.host.kernel;

        if (acting == manager->taken_over || !kernel_is_live(kernel))
                return;
        manager->taken_over = acting;
        if (!acting) {
                (void) kernel_remove(kernel, ACTING_PATH, 0);
                return;
        }
        (void) kernel_replace_file(kernel, ACTING_PATH, "");
        systemd_stop_irqbalance(&manager->systemd);
}

int manager_update_mode(Manager *manager) {
        const World *world = &manager->world;
        DaemonStatus *status = &manager->status;
        Mode before = status->mode;
        int r = 0;

        status->mode = manager->options.dry_run || world->rules.watch ? MODE_WATCHING
                       : world_is_unsafe(world)                       ? MODE_UNSAFE
                                                                      : MODE_ACTING;
        if (status->mode == MODE_ACTING && (r = manager_take_lock(manager)) < 0)
                status->mode = MODE_WATCHING;
        if (status->mode == MODE_ACTING)
                status->mode = world->state.paused ? MODE_PAUSED : world->state.halted ? MODE_HALTED : MODE_ACTING;
        take_over(manager, manager_is_acting(manager) && status->irq_error >= 0);
        if (status->mode == before || r < 0)
                return r;

        static const char *const notices[] = {
                [MODE_ACTING] = "Acting again.",
                [MODE_WATCHING] = "Only watching: nothing will be changed.",
                [MODE_UNSAFE] = "Only watching, because a mistake in the rules could hide a ban.",
                [MODE_PAUSED] = "Paused until 'numatunectl resume' or a reboot.",
                [MODE_HALTED] = "Leaving interrupts alone until irqbalance.service starts again.",
        };
        /* Some tools restart irqbalance.service for every container. */
        bool routine = status->mode == MODE_HALTED
                               ? before != MODE_NO_DAEMON
                               : status->mode == MODE_ACTING && (before == MODE_NO_DAEMON || before == MODE_HALTED);
        log_full(routine ? LOG_DEBUG : LOG_NOTICE, 0, NULL, "%s", notices[status->mode]);
        manager->news = true;
        return r;
}

static int plan_and_describe(const Manager *manager, StatusDetail detail, const Status **ret) {
        _cleanup_(plan_done) Plan plan = {};
        int r = plan_make(&manager->world, false, &plan);

        if (r < 0)
                return r;
        return status_build(&manager->world, &plan, &manager->status, detail, ret);
}

static int build_status(void *userdata, StatusDetail detail, const Status **ret) {
        Manager *manager = userdata;
        usec_t time = now();
        int r;

        if (!manager->coherent)
                return -EAGAIN;
        if (inspect_all_irqs(manager) > 0)
                manager_schedule_pass(manager);
        migration_update_figures(manager, time);
        r = world_read_figures(&manager->world, time);
        if (r < 0)
                return r;
        return plan_and_describe(manager, detail, ret);
}

static usec_t read_clock(void *userdata) {
        return now();
}

static int get_status(void *userdata, StatusDetail detail, const Status **ret) {
        Manager *manager = userdata;
        int r = status_cache_get(&manager->cache, detail, ret);

        if (r < 0)
                return r;
        arm(manager->tidy, status_cache_expiry(&manager->cache) + TIDY_AFTER);
        return 0;
}

static void publish_news(Manager *manager) {
        _cleanup_(status_unrefp) const Status *status = NULL;

        if (!manager->news || !manager->coherent || plan_and_describe(manager, STATUS_BRIEF, &status) < 0)
                return;
        manager->news = false;
        (void) sd_notifyf(false, "STATUS=%s%s%s", status->mode == MODE_ACTING ? "" : mode_name(status->mode),
                          status->mode == MODE_ACTING ? "" : ": ", status->verdict);
        (void) bus_announce_objects(&manager->bus, status);
}

static int on_tidy(sd_event_source *source, uint64_t time, void *userdata) {
        Manager *manager = userdata;

        publish_news(manager);
        status_cache_invalidate(&manager->cache);
        malloc_trim(0);
        return 0;
}

static int finish_waiting(Manager *manager) {
        disarm(manager->deadline);
        bus_answer_commands(&manager->bus);
        if (manager->options.oneshot)
                return sd_event_exit(manager->event, 0);
        if (!manager->ready) {
                publish_news(manager);
                manager->ready = true;
                (void) sd_notify(false, "READY=1");
        }
        return 0;
}

static int on_progress(sd_event_source *source, uint64_t time, void *userdata) {
        Manager *manager = userdata;
        bool busy = manager->systemd.n_calls > 0 || manager->scripts.job || manager->measuring ||
                    (manager->world.stale & (STALE_RULES | STALE_UNITS));

        if (manager->ready && manager->bus.unanswered.n == 0)
                return 0;
        if (!busy && (manager->on_bus || manager->ready))
                return finish_waiting(manager);
        if (!manager->options.oneshot || !manager->scripts.job)
                arm(manager->deadline, now() + (busy ? WAIT_FOR_EFFECT : WAIT_FOR_BUS));
        return 0;
}

static int on_deadline(sd_event_source *source, uint64_t time, void *userdata) {
        return finish_waiting(userdata);
}

static void on_systemd_answer(void *userdata) {
        manager_check_progress(userdata);
}

static void on_named(void *userdata) {
        Manager *manager = userdata;

        manager->on_bus = true;
        manager_check_progress(manager);
}

static void on_stale(void *userdata, Stale stale, const char *device) {
        Manager *manager = userdata;
        bool only_sightings =
                stale == 0 && (manager->only_sightings || sd_event_source_get_enabled(manager->pass, NULL) == 0);
        usec_t time = now();

        manager->world.stale |= stale;
        manager->stale_since = manager->stale_since ?: time;
        if (manager->cause == CAUSE_DRIFT)
                manager->cause = stale == STALE_IRQBALANCE ? CAUSE_RULES : CAUSE_EVENT;
        if (device)
                records_touch(&manager->world.state.records, isempty(device) ? NULL : device,
                              time + EVENT_EXPLAINS_FOR);
        if (stale & (STALE_DEVICES | STALE_TOPOLOGY)) {
                disarm(manager->echo);
                arm(manager->echo, time + ECHO_AFTER);
        }
        if (stale == STALE_IRQBALANCE)
                manager->not_before = MAX(manager->not_before, time + DEBOUNCE_FILES);
        manager_schedule_pass(manager);
        manager->only_sightings = only_sightings;
}

static int on_pass(sd_event_source *source, uint64_t time, void *userdata) {
        Manager *manager = userdata;

        if (source != manager->pass || !manager->only_sightings || !reconcile_dismiss_sightings(manager))
                (void) reconcile(manager);
        return 0;
}

static int on_echo(sd_event_source *source, uint64_t time, void *userdata) {
        Manager *manager = userdata;

        manager->world.stale |= STALE_DEVICES;
        manager->cause = manager->cause == CAUSE_DRIFT ? CAUSE_EVENT : manager->cause;
        manager_schedule_pass(manager);
        return 0;
}

static int on_tick(sd_event_source *source, uint64_t time, void *userdata) {
        Manager *manager = userdata;
        usec_t interval = world_interval(&manager->world);

        (void) sd_event_source_set_time_accuracy(source, interval / 40);
        arm(source, MAX(time + interval, now() + interval / 2));
        if (systemd_tend(&manager->systemd) > 0)
                manager->world.stale |= STALE_UNITS;
        if (!manager->coherent || inspect_host(manager) != 0)
                (void) reconcile(manager);
        return 0;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *userdata) {
        Manager *manager = userdata;

        if (signal->ssi_signo != SIGHUP)
                return sd_event_exit(manager->event, 0);
        (void) manager_reload(manager, NULL);
        return 0;
}

static int on_write(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        write_monitor_dispatch(userdata);
        return 0;
}

static int add_sources(Manager *manager) {
        static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
        const struct {
                sd_event_source **source;
                sd_event_time_handler_t handler;
        } timers[] = {
                { &manager->tick, on_tick },         { &manager->pass, on_pass }, { &manager->echo, on_echo },
                { &manager->alarm, on_pass },        { &manager->tidy, on_tidy }, { &manager->progress, on_progress },
                { &manager->deadline, on_deadline },
        };
        int r = sd_event_new(&manager->event);
        sigset_t mask;

        sigemptyset(&mask);
        FOREACH_ARRAY(signal, signals)
                sigaddset(&mask, *signal);
        sigprocmask(SIG_BLOCK, &mask, NULL);
        FOREACH_ARRAY(signal, signals)
                if (r >= 0)
                        r = sd_event_add_signal(manager->event, NULL, *signal, on_signal, manager);

        FOREACH_ARRAY(timer, timers)
                if (r >= 0 && (r = sd_event_add_time(manager->event, timer->source, CLOCK_MONOTONIC, UINT64_MAX,
                                                     USEC_PER_MSEC, timer->handler, manager)) >= 0)
                        disarm(*timer->source);
        if (r >= 0 && manager->writes.fd >= 0)
                r = sd_event_add_io(manager->event, NULL, manager->writes.fd, EPOLLIN, on_write, &manager->writes);
        return r < 0 ? r : sd_event_set_watchdog(manager->event, true);
}

int manager_open(Manager *manager, const Options *options) {
        World *world = &manager->world;
        int r;

        write_monitor_open(&manager->writes);
        world->monitor = &manager->writes;
        r = world_open(world, options->root, options->config);
        if (r < 0)
                return r;
        manager->options = *options;
        manager->cause = CAUSE_START;
        manager->status.irq_error = kernel_may_move_irqs(world->host.kernel);
        r = add_sources(manager);
        if (r < 0)
                return log_error_errno(r, "Cannot set up the event loop");

        manager->systemd =
                (Systemd){ manager->event, world->host.kernel, .on_answer = on_systemd_answer, .userdata = manager };
        manager->watch = (Watch){ manager->event, world, &manager->systemd, on_stale, manager };
        manager->cache = (StatusCache){ build_status, read_clock, manager };
        manager->bus = (Bus){ manager->event, get_status, manager_run_command, on_named, manager };
        return 0;
}

/* With nobody to keep them current, drop-ins could go stale and stop their units from starting. */
static void leave(Manager *manager) {
        World *world = &manager->world;

        if (manager->lock < 0)
                return;
        if (world->state.drop_ins.n > 0 && systemd_is_stopping_us_for_good(&manager->systemd) &&
            apply_prune_drop_ins(world, true))
                (void) systemd_reload_and_wait(&manager->systemd);
        world->state.changed |= world->state.members.all.n > 0;
        (void) state_store(&world->state, world->host.kernel);
        (void) kernel_remove(world->host.kernel, PID_PATH, 0);
        take_over(manager, false);
}

int manager_run(Manager *manager) {
        World *world = &manager->world;
        bool oneshot = manager->options.oneshot;
        int r;

        FOREACH(message, world->rules.mistakes.messages)
                log_error("%s", *message);
        r = manager_update_mode(manager);
        if (r >= 0 && manager->lock < 0 && (r = world_load_state(world, false)) < 0)
                log_error_errno(r, "Cannot read the state");
        if (r < 0)
                return r;
        if (manager_is_acting(manager) && manager->status.irq_error < 0)
                log_errno(LOG_NOTICE, manager->status.irq_error,
                          "Placing only services, because /proc/irq cannot be written");
        manager->systemd.reload_wanted = manager->lock >= 0 && apply_reload_is_owed(world->host.kernel);

        /* Listen first, so that nothing falls between the first reading and the first event. */
        manager->on_bus = oneshot || (!kernel_is_live(world->host.kernel) && !getenv("DBUS_SYSTEM_BUS_ADDRESS"));
        if (!oneshot)
                watch_start(&manager->watch);
        r = load_sample(&world->host.load, world->host.kernel, now()) ?: reconcile(manager);
        if (r >= 0 && !manager->on_bus)
                r = bus_start(&manager->bus);
        if (r >= 0 && !oneshot)
                arm(manager->tick, now() + world_interval(world));
        if (r >= 0)
                r = sd_event_loop(manager->event);

        (void) sd_notify(false, "STOPPING=1");
        leave(manager);
        return r;
}

void manager_done(Manager *manager) {
        sd_event_source *timers[] = { manager->tick, manager->pass,     manager->echo,    manager->alarm,
                                      manager->tidy, manager->progress, manager->deadline };

        worker_stop(&manager->scripts);
        worker_stop(&manager->surveyor);
        worker_stop(&manager->mover);
        bus_done(&manager->bus);
        watch_done(&manager->watch);
        systemd_done(&manager->systemd);
        FOREACH_ARRAY(timer, timers)
                sd_event_source_disable_unref(*timer);
        sd_event_unref(manager->event);
        status_cache_invalidate(&manager->cache);
        strings_done(&manager->said);
        world_done(&manager->world);
        write_monitor_done(&manager->writes);
        closep(&manager->lock);
}
