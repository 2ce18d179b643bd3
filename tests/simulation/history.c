/* SPDX-License-Identifier: MIT */
/* Two things are left out, because they leave no trace from which any daemon could know them:
 *
 * - A program that pins itself to exactly the CPUs that numatune gave. Nothing tells its mask from an inherited one.
 *   Pins therefore begin at an odd CPU, which nothing that a rule or a cpuset leaves does.
 * - A request that a cpuset hides. The kernel shows only the part that the cpuset allows. Pins therefore stay within
 *   cpusets, and no cpuset changes between an unpinning and the sweep that shows it. */

#include <inttypes.h>

#include "driver.h"
#include "history.h"
#include "oracle.h"

typedef struct Play {
        uint64_t random;
        Machine *machine;
        Model model;
        Driver driver;
        Rulebook rulebook;
        unsigned n_wishes; /* That there have ever been. */

        bool has_faults, has_hotplug;
        unsigned turn_chance; /* In percent, after each step. The lower it is, the larger the batches of events. */
        bool heard_all, paused, may_override, unpinning_unseen;
} Play;

/* This is SplitMix64, so that a seed means the same with every C library. */
static unsigned roll(Play *play, unsigned n) {
        uint64_t z = play->random += UINT64_C(0x9e3779b97f4a7c15);

        z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
        z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
        return (unsigned) ((z ^ z >> 31) % n);
}

static bool chance(Play *play, unsigned percent) {
        return roll(play, 100) < percent;
}

#define PICK(play, array) ((array)[roll((play), ELEMENTSOF(array))])

/* No kernel hands out an id twice within one tick. Without events, the daemon finds new processes by comparing lists
 * of ids, and so relies on an id not coming back between two passes. */
static bool is_free(const Play *play, const Task *task) {
        return !task->leader && task->start < machine_ticks(play->machine) &&
               (play->model.has_events || !task->has_unseen_exit);
}

/* NULL if there is none. */
static Task *pick_task(Play *play, bool alive) {
        Task *picked = NULL;
        unsigned n = 0;

        FOREACH_ARRAY(task, play->model.tasks)
                if ((alive ? !!task->leader : is_free(play, task)) && roll(play, ++n) == 0)
                        picked = task;
        return picked;
}

/* What programs do. A step that is not possible at the moment does nothing. */

static Task *fork_from(Play *play, Task *creator) {
        Task *child = creator ? pick_task(play, false) : NULL;

        if (!child)
                return NULL;
        tell(play->machine, "%d forks %d", creator->id, child->id);
        model_fork(&play->model, child, creator);
        return child;
}

static void end_task(Play *play, Task *task) {
        tell(play->machine, "%d exits", task->id);
        model_exit(&play->model, task);
}

static void exec_in(Play *play, Task *task) {
        Name name = roll(play, N_NAMES);

        tell(play->machine, "%d executes %s", task->id, name_text(name));
        model_exec(&play->model, task, name);
}

static void step_fork(Play *play) {
        Task *child = fork_from(play, pick_task(play, true));

        if (child && chance(play, 30))
                exec_in(play, child);
}

static void step_double_fork(Play *play) {
        Task *middle = fork_from(play, pick_task(play, true)), *child = fork_from(play, middle);

        if (middle)
                end_task(play, middle);
        if (child && chance(play, 50))
                exec_in(play, child);
}

static void rename_task(Play *play, Task *task, Name name) {
        tell(play->machine, "%d calls itself %s", task->id, name_text(name));
        model_rename(&play->model, task, name);
}

static void step_clone(Play *play) {
        Task *creator = pick_task(play, true), *thread = pick_task(play, false);

        if (!creator || !thread)
                return;
        tell(play->machine, "%d makes thread %d", creator->id, thread->id);
        model_clone(&play->model, thread, creator);
        if (chance(play, 40))
                rename_task(play, thread, NAME_IO);
}

static void step_exec(Play *play) {
        Task *task = pick_task(play, true);

        if (task)
                exec_in(play, task);
}

static void step_rename(Play *play) {
        Task *task = pick_task(play, true);

        if (task)
                rename_task(play, task, roll(play, N_NAMES));
}

static void step_exit(Play *play) {
        Task *task = pick_task(play, true);

        if (task)
                end_task(play, task);
}

static void pin_task(Play *play, Task *task) {
        static const Mask pins[] = { CPUS(1, 1), CPUS(5, 5), CPUS(1, 2), CPUS(5, 6), CPUS(1, 6), ALL_CPUS };
        Mask cpus = PICK(play, pins);

        if (!mask_within(cpus & play->machine->online, model_allowed(&play->model, task->leader->unit)))
                return;
        tell(play->machine, "%d pins itself to %s", task->id, LIST(cpus));
        model_pin(&play->model, task, cpus);
        play->unpinning_unseen |= cpus == ALL_CPUS;
}

static void step_pin(Play *play) {
        Task *task = pick_task(play, true);

        if (task)
                pin_task(play, task);
}

/* What systemd and the hardware do. */

static void step_start(Play *play) {
        Task *task = pick_task(play, false);
        UnitId unit = roll(play, N_UNITS);
        Name name = roll(play, N_NAMES);
        Mask cpus = unit < N_SERVICES ? play->driver.start_cpus[unit] : 0;

        /* A unit whose CPUs are all outside its cpuset fails to start. */
        if (!task || (cpus && !(cpus & model_allowed(&play->model, unit))))
                return;
        tell(play->machine, "PID 1 starts %d (%s) in %s%s%s", task->id, name_text(name), unit_name(unit),
             cpus ? ", under a drop-in for " : "", LIST(cpus));
        model_start(&play->model, task, unit, name, cpus);
        driver_notify_job(&play->driver, unit);
}

static bool would_hide_request(const Play *play, const Task *task, Mask cpuset) {
        return play->unpinning_unseen || (play->model.keeps_requests && task->shadow.request != ALL_CPUS &&
                                          !mask_within(task->shadow.request, cpuset ?: ALL_CPUS));
}

/* Running processes are moved into scopes, and never into services. */
static void step_move(Play *play) {
        Task *picked = pick_task(play, true);
        UnitId unit = N_SERVICES + roll(play, N_UNITS - N_SERVICES);

        if (!picked || picked->leader->unit == unit)
                return;
        TASK_FOREACH(task, &play->model)
                if (task->leader == picked->leader &&
                    would_hide_request(play, task, play->model.cpusets[unit_slice(unit)]))
                        return;

        tell(play->machine, "%d is moved to %s", picked->leader->id, unit_name(unit));
        model_move(&play->model, picked->leader, unit);
        driver_notify_job(&play->driver, unit);
}

static void set_cpuset(Play *play, Slice slice, Mask cpus) {
        tell(play->machine, "%s is allowed %s", slice_name(slice), LIST(cpus));
        model_set_cpuset(&play->model, slice, cpus);
}

static void step_cpuset(Play *play) {
        static const Mask cpusets[] = { CPUS(0, 5), CPUS(2, 7), NODE_CPUS(0), NODE_CPUS(1), ALL_CPUS, ALL_CPUS };
        Slice slice = roll(play, SLICE_USER);
        Mask cpus = PICK(play, cpusets);

        TASK_FOREACH(task, &play->model)
                if (unit_slice(task->leader->unit) == slice && would_hide_request(play, task, cpus))
                        return;
        set_cpuset(play, slice, cpus);
}

static void set_online(Play *play, Mask online) {
        tell(play->machine, "CPUs %s are online", LIST(online));
        model_set_online(&play->model, online);
        driver_notify(&play->driver, STALE_TOPOLOGY);
}

static void step_hotplug(Play *play) {
        if (play->has_hotplug)
                set_online(play, play->machine->online ^ SPARE_CPU);
}

static void step_fail_over(Play *play) {
        machine_fail_over(play->machine, !play->machine->active_node);
        tell(play->machine, "bond0 fails over to eth%d", play->machine->active_node);
        driver_notify(&play->driver, STALE_SELECTORS);
}

/* What the operator does. */

static Wish make_wish(Play *play, Subject subject) {
        Wish wish = { subject, .lineage = play->n_wishes < 64 ? UINT64_C(1) << play->n_wishes++ : 0 };

        wish.unit = roll(play, N_UNITS);
        wish.name = chance(play, 50) ? NAME_FOO : NAME_BAR;
        wish.near = chance(play, 50) ? NEAR_BOND : (int) roll(play, N_NODES);
        wish.only_io_threads = chance(play, 15);
        wish.forces_pinned = chance(play, 30);
        wish.forces_cpuset = wish.forces_pinned && chance(play, 30);
        wish.spreads = chance(play, 20);
        wish.avoids_smt = chance(play, 10);
        wish.has_policy = subject == BY_UNIT && chance(play, 50);
        play->may_override |= wish.forces_pinned;
        return wish;
}

static void change_rule(Play *play, unsigned index) {
        static const Subject subjects[] = { BY_NOTHING, BY_UNIT, BY_UNIT, BY_UNIT, BY_SLICE, BY_NAME, BY_NAME };
        Wish *wish = &play->rulebook.wishes[index];

        *wish = make_wish(play, PICK(play, subjects));
        tell(play->machine, "rule%u is %s", index,
             wish->subject == BY_NOTHING ? "removed" : wish_describe(wish, (char[256]){}));
        rulebook_write_file(&play->rulebook, play->machine);
}

static void step_change_rule(Play *play) {
        change_rule(play, roll(play, N_FILE_RULES));
        if (play->driver.running)
                driver_command(&play->driver, &(Command){ VERB_RELOAD });
}

/* Returns whether there is a daemon to register it with, and room for it. */
static bool add_registration(Play *play, const Wish *wish) {
        Rulebook *rulebook = &play->rulebook;
        Wish *registered = rulebook->wishes + N_FILE_RULES;

        if (!play->driver.running || rulebook->n_registrations == N_REGISTRATIONS)
                return false;
        for (unsigned i = 0; i < rulebook->n_registrations; i++)
                if (streq(wish_subject(&registered[i], (char[32]){}), wish_subject(wish, (char[32]){})))
                        return false;
        registered[rulebook->n_registrations++] = *wish;
        return true;
}

static void send_registration(Play *play, const Wish *wish, pid_t caller) {
        Command command = { VERB_REGISTER, wish_subject(wish, (char[32]){}), .caller = caller };

        tell(play->machine, "%s registers %s", caller ? "it" : "the operator", wish_describe(wish, (char[256]){}));
        wish_list_keys(wish, "--", &command.words);
        driver_command(&play->driver, &command);
        strings_done(&command.words);
}

static Wish make_wish_for(Play *play, const Task *leader) {
        Wish wish = make_wish(play, BY_PID);

        wish.pid = leader->id;
        wish.serial = leader->serial;
        return wish;
}

static void step_register(Play *play) {
        Task *task = pick_task(play, true);
        Wish wish = task && chance(play, 50) ? make_wish_for(play, task->leader) : make_wish(play, BY_UNIT);

        if (add_registration(play, &wish))
                send_registration(play, &wish, 0);
}

/* This is `numatunectl run`, perhaps behind taskset. */
static void step_run(Play *play) {
        Task *child = fork_from(play, pick_task(play, true));
        Wish wish;
        Mask cpus;

        if (!child)
                return;
        if (chance(play, 40))
                pin_task(play, child);
        exec_in(play, child);
        wish = make_wish_for(play, child);
        if (!add_registration(play, &wish))
                return;
        play->may_override = true;
        send_registration(play, &wish, child->id);
        if (!play->paused)
                oracle_check_run(&play->model, &wish, child);

        /* If the daemon is paused, the command moves itself, and hands the new CPUs over as well. */
        cpus = NODE_CPUS(wish_node(&wish, play->machine)) & model_allowed(&play->model, child->unit);
        if (!play->paused || wish.only_io_threads || wish.spreads || cpus == 0 ||
            cpus == model_shown(&play->model, child->real))
                return;
        model_place(&play->model, child, cpus);
        send_registration(play, &wish, child->id);
}

static bool is_running(const Play *play, int serial) {
        TASK_FOREACH(task, &play->model)
                if (task->leader->serial == serial)
                        return true;
        return false;
}

static void step_unregister(Play *play) {
        Rulebook *rulebook = &play->rulebook;
        Wish *last = &rulebook->wishes[N_FILE_RULES + rulebook->n_registrations - 1];
        char subject[32];

        /* A PID's registration may have ended with its process. */
        if (!play->driver.running || rulebook->n_registrations == 0 ||
            (last->subject == BY_PID && !is_running(play, last->serial)))
                return;
        tell(play->machine, "the operator unregisters %s", wish_subject(last, subject));
        *last = (Wish){};
        rulebook->n_registrations--;
        driver_command(&play->driver, &(Command){ VERB_UNREGISTER, subject });
}

static void step_pause_or_resume(Play *play) {
        if (!play->driver.running)
                return;
        play->paused = !play->paused;
        tell(play->machine, "the operator %s", play->paused ? "pauses" : "resumes");
        driver_command(&play->driver, &(Command){ play->paused ? VERB_PAUSE : VERB_RESUME });
}

/* What befalls the daemon. */

static void step_sweep(Play *play) {
        if (!play->driver.running)
                return;
        driver_notify(&play->driver, STALE_INTERVAL);
        driver_turn(&play->driver);
        play->unpinning_unseen = false;
        oracle_note_sweep(&play->model, &play->rulebook);
        if (play->heard_all && !play->paused)
                oracle_check_placement(&play->model, &play->rulebook, play->may_override);
}

static void step_lose_events(Play *play) {
        if (!play->has_faults || !play->driver.running)
                return;
        tell(play->machine, "events are lost");
        model_lose_events(&play->model);
        play->heard_all = false;
}

static void step_stop(Play *play) {
        bool killed = chance(play, 75);

        if (!play->has_faults || !play->driver.running)
                return;
        tell(play->machine, "the daemon is %s", killed ? "killed" : "stopped");
        (killed ? driver_kill : driver_stop)(&play->driver);
        play->heard_all = false;
}

static void start_daemon(Play *play) {
        if (play->driver.running)
                return;
        tell(play->machine, "the daemon starts");
        driver_start(&play->driver);
}

static void take_step(Play *play) {
        static const struct {
                unsigned weight;
                void (*take)(Play *play);
        } steps[] = {
                { 8, step_start },
                { 10, step_fork },
                { 6, step_double_fork },
                { 12, step_clone },
                { 3, step_exec },
                { 3, step_rename },
                { 9, step_exit },
                { 8, step_pin },
                { 4, step_move },
                { 5, step_cpuset },
                { 4, step_hotplug },
                { 5, step_fail_over },
                { 4, step_change_rule },
                { 2, step_register },
                { 2, step_run },
                { 1, step_unregister },
                { 5, step_sweep },
                { 4, step_stop },
                { 2, step_pause_or_resume },
                { 5, step_lose_events },
        };
        unsigned total = 0, point;

        FOREACH_ARRAY(step, steps)
                total += step->weight;
        point = roll(play, total);
        FOREACH_ARRAY(step, steps) {
                if (point < step->weight) {
                        step->take(play);
                        return;
                }
                point -= step->weight;
        }
}

/* Steps are mostly so close that the daemon has to reckon with forks that were under way during its moves. */
static void pass_time(Play *play) {
        play->machine->time += roll(play, chance(play, 20) ? 6 * USEC_PER_SEC : 2 * USEC_PER_TICK);
        if (chance(play, 40))
                driver_reload_pid1(&play->driver);
        if (chance(play, 20))
                start_daemon(play);
        if (chance(play, 15))
                driver_hear(&play->driver);
        if (chance(play, play->model.losing_events ? 20 : play->turn_chance))
                driver_turn(&play->driver);
}

static void boot(Play *play, uint64_t seed) {
        static const unsigned turn_chances[] = { 10, 30, 90 };
        bool keeps_requests = chance(play, 50);

        play->has_faults = chance(play, 50);
        play->has_hotplug = chance(play, 15);
        play->heard_all = !play->has_faults || chance(play, 90);
        play->turn_chance = PICK(play, turn_chances);
        model_boot(&play->model, play->machine, keeps_requests, play->heard_all);
        play->driver.model = &play->model;
        tell(play->machine, "seed %" PRIu64 " boots Linux %s%s", seed, keeps_requests ? "6.12" : "6.1",
             play->heard_all ? "" : " without process events");

        for (unsigned i = 0; i < N_FILE_RULES; i++) {
                change_rule(play, i);
                step_start(play);
        }
        if (chance(play, 80))
                start_daemon(play);
}

static void revert(Play *play) {
        const Revert *revert = &play->driver.reconciler.revert;

        tell(play->machine, "the operator reverts");
        driver_command(&play->driver, &(Command){ VERB_REVERT });
        /* Until it has reloaded, PID 1 goes by the drop-ins that have just been removed. */
        if (revert->active)
                step_start(play);
        driver_reload_pid1(&play->driver);
        driver_turn(&play->driver);
        if (revert->active)
                fail("the revert does not end");
        oracle_check_revert(&play->model, &revert->shortfalls, play->heard_all);

        /* A request that numatune has left behind shows only when nothing narrows it any more. */
        if (play->machine->online != ALL_CPUS)
                set_online(play, ALL_CPUS);
        for (Slice slice = 0; slice < N_SLICES; slice++)
                if (play->model.cpusets[slice])
                        set_cpuset(play, slice, ALL_CPUS);
        oracle_check_revert(&play->model, &revert->shortfalls, play->heard_all);
}

Ending history_play(Machine *machine, uint64_t seed, unsigned n_steps) {
        Play play = { seed, machine };
        Ending ending;

        boot(&play, seed);
        for (unsigned i = 0; i < n_steps; i++) {
                take_step(&play);
                pass_time(&play);
        }
        start_daemon(&play);
        /* A sweep could make up for what the revert itself overlooks. */
        if (chance(&play, 50))
                step_sweep(&play);
        revert(&play);

        ending = (Ending){ play.heard_all, !shortfalls_any(&play.driver.reconciler.revert.shortfalls) };
        driver_kill(&play.driver);
        return ending;
}
