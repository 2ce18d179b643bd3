/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "model.h"

#define EVENTS_PATH "proc/events"

const char *name_text(Name name) {
        return (const char *[N_NAMES]){ "sh", "foo", "bar", "io" }[name];
}

const char *slice_name(Slice slice) {
        return (const char *[N_SLICES]){ "system.slice", "work.slice", "user.slice" }[slice];
}

const char *unit_name(UnitId unit) {
        return (const char *[N_UNITS]){ "a.service", "b.service", "c.service", "job.scope", "session.scope" }[unit];
}

Slice unit_slice(UnitId unit) {
        return (Slice[N_UNITS]){ SLICE_SYSTEM, SLICE_SYSTEM, SLICE_WORK, SLICE_WORK, SLICE_USER }[unit];
}

/* The root cpuset leaves offline CPUs in a mask, and any other takes them out. */
static Mask cpuset_of(const Model *model, Slice slice) {
        return model->cpusets[slice] ? model->cpusets[slice] & model->machine->online : ALL_CPUS;
}

Mask model_allowed(const Model *model, UnitId unit) {
        return cpuset_of(model, unit_slice(unit)) & model->machine->online;
}

static Affinity requested(const Model *model, UnitId unit, Mask cpus) {
        return (Affinity){ cpus & cpuset_of(model, unit_slice(unit)), cpus };
}

static Affinity in_new_cpuset(const Model *model, UnitId unit, Affinity affinity) {
        Affinity kept = requested(model, unit, model->keeps_requests ? affinity.request : ALL_CPUS);

        return (Affinity){ model_shown(model, kept) ? kept.mask : cpuset_of(model, unit_slice(unit)), kept.request };
}

/* As in the kernel, an event is dropped if nobody listens. */
static _printf_(2, 3) void send_event(Model *model, const char *format, ...) {
        _cleanup_close_ int fd = openat(model->machine->fd, EVENTS_PATH, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        char words[64], line[96];
        va_list arguments;

        model->machine->time++;
        if (fd < 0 || model->losing_events)
                return;
        va_start(arguments, format);
        vsnprintf(words, sizeof(words), format, arguments);
        va_end(arguments);
        FORMAT(line, "%" PRIu64 " %s\n", model->machine->time, words);
        if (write(fd, line, strlen(line)) < 0)
                fail("cannot send an event: %s", strerror(errno));
}

void model_lose_events(Model *model) {
        send_event(model, "lost");
        model->losing_events = true;
}

static pid_t parent_pid(const Task *task) {
        return task->leader->parent ? task->leader->parent->leader->id : 1;
}

/* For a new thread too, this names the process's parent, and not the thread that made it. */
static void send_fork(Model *model, const Task *task) {
        const Task *parent = task->leader->parent;

        send_event(model, "fork %d %d %d %d", task->leader->id, task->id, parent_pid(task), parent ? parent->id : 1);
}

#define TASK_PATH(task, file) PATH("proc/%d/task/%d" file, (task)->leader->id, (task)->id)

static void show_stat(const Model *model, const Task *task) {
        file_put(model->machine, TASK_PATH(task, "/stat"),
                 "%d (%s) S %d 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %" PRIu64 " 0 0\n", task->id, name_text(task->name),
                 parent_pid(task), task->start);
}

static void show_affinity(const Model *model, const Task *task) {
        file_put(model->machine, TASK_PATH(task, "/status"), "Cpus_allowed_list:\t%s\n",
                 LIST(model_shown(model, task->real)));
}

static void show_members(const Model *model, UnitId unit) {
        char pids[N_IDS * 8] = "";

        TASK_FOREACH(task, model)
                if (task == task->leader && task->unit == unit)
                        APPEND(pids, "%d\n", task->id);
        file_put(model->machine,
                 PATH("sys/fs/cgroup/%s/%s/cgroup.procs", slice_name(unit_slice(unit)), unit_name(unit)), "%s", pids);
}

static void show_cgroup(const Model *model, const Task *leader) {
        file_put(model->machine, PATH("proc/%d/cgroup", leader->id), "0::/%s/%s\n",
                 slice_name(unit_slice(leader->unit)), unit_name(leader->unit));
        show_members(model, leader->unit);
}

/* A daemon without events goes by the folders' times, and the filesystem's own clock would not be repeatable. */
static void touch(const Model *model, const char *folder) {
        struct timespec time = { (time_t) (model->machine->time / USEC_PER_SEC),
                                 (long) (model->machine->time % USEC_PER_SEC) };

        if (utimensat(model->machine->fd, folder, (struct timespec[]){ time, time }, 0) < 0)
                fail("cannot touch %s: %s", folder, strerror(errno));
}

static void show_birth(Model *model, const Task *task) {
        show_stat(model, task);
        show_affinity(model, task);
        if (task == task->leader) {
                file_link(model->machine, PATH("proc/%d/stat", task->id), PATH("task/%d/stat", task->id));
                show_cgroup(model, task);
                touch(model, "proc");
        }
        touch(model, PATH("proc/%d/task", task->leader->id));
        send_fork(model, task);
}

void model_boot(Model *model, Machine *machine, bool keeps_requests, bool has_events) {
        *model = (Model){ machine, keeps_requests, has_events };
        machine_boot(machine);
        file_put(machine, "proc/sys/kernel/osrelease", keeps_requests ? "6.12.0\n" : "6.1.0\n");
        if (has_events && mkfifoat(machine->fd, EVENTS_PATH, 0644) < 0)
                fail("cannot make " EVENTS_PATH ": %s", strerror(errno));

        for (int i = 0; i < N_IDS; i++)
                model->tasks[i].id = FIRST_ID + i;
        for (Slice slice = 0; slice < N_SLICES; slice++)
                file_remove(machine, PATH("sys/fs/cgroup/%s/cpuset.cpus.effective", slice_name(slice)));
        for (UnitId unit = 0; unit < N_UNITS; unit++)
                show_members(model, unit);
}

void model_show_time(const Model *model) {
        uint64_t ticks = machine_ticks(model->machine);

        file_put(model->machine, "proc/uptime", "%" PRIu64 ".%02" PRIu64 " 0.00\n", ticks / 100, ticks % 100);
}

static bool has_overridden_pin(const Task *task) {
        return task->shadow.request != ALL_CPUS && task->real.request != task->shadow.request;
}

/* Before Linux 6.2, a thread that has its whole cpuset may have been given it again, which would have unpinned the
 * shadow. */
static void note_if_overwritable(const Model *model, Task *task) {
        task->murky |= !model->keeps_requests && has_overridden_pin(task) &&
                       model_shown(model, task->real) == model_allowed(model, task->leader->unit);
}

void model_place(Model *model, Task *task, Mask cpus) {
        tell(model->machine, "    numatune puts %d on %s", task->id, LIST(cpus));
        task->real = requested(model, task->leader->unit, cpus);
        task->leader->had_overridden_pin |= has_overridden_pin(task);
        note_if_overwritable(model, task);
        show_affinity(model, task);
}

void model_take_moves(Model *model) {
        FOREACH_ARRAY(task, model->tasks)
                task->has_unseen_start_mask = task->has_unseen_exit = false;
        TASK_FOREACH(task, model) {
                Mask cpus = file_get_mask(model->machine, TASK_PATH(task, "/status"), "Cpus_requested_list:");

                if (cpus != 0)
                        model_place(model, task, cpus);
        }
}

static void inherit(const Model *model, Task *task, Task *leader, const Task *creator) {
        assert(!task->leader);

        *task = (Task){
                .id = task->id,
                .leader = leader,
                .start = machine_ticks(model->machine),
                .name = creator->name,
                .real = creator->real,
                .shadow = creator->shadow,
                .murky = creator->murky,
                .has_unseen_start_mask = creator->has_unseen_start_mask,
        };
}

static void set_name(Model *model, Task *task, Name name) {
        task->name = name;
        if (task == task->leader)
                set_add(&model->named[name], task->serial);
}

static void begin_process(Model *model, Task *task, UnitId unit, Name name) {
        task->unit = unit;
        task->serial = model->n_processes++;
        set_add(&task->ancestry, task->serial);
        set_name(model, task, name);
        show_birth(model, task);
}

void model_start(Model *model, Task *task, UnitId unit, Name name, Mask cpus) {
        inherit(model, task, task,
                &(Task){ .real = requested(model, unit, cpus ?: ALL_CPUS),
                         .shadow = requested(model, unit, ALL_CPUS) });
        task->has_unseen_start_mask = cpus != 0;
        begin_process(model, task, unit, name);
        send_event(model, "exec %d %d", task->id, task->id);
}

void model_fork(Model *model, Task *task, Task *creator) {
        inherit(model, task, task, creator);
        task->parent = creator;
        task->had_overridden_pin = creator->leader->had_overridden_pin;
        task->ancestry = creator->leader->ancestry;
        task->lineages = creator->leader->lineages;
        begin_process(model, task, creator->leader->unit, creator->name);
}

/* Neither a new thread's event nor an exec's says which of the process's threads has acted. */
static bool could_be_another(const Model *model, const Task *actor) {
        TASK_FOREACH(task, model)
                if (task->leader == actor->leader && task->murky)
                        return true;
        return actor->leader->had_own_pin && actor->leader->had_overridden_pin;
}

void model_clone(Model *model, Task *task, Task *creator) {
        inherit(model, task, creator->leader, creator);
        task->murky = could_be_another(model, creator);
        show_birth(model, task);
}

/* Its children go to the leader, or else to PID 1. */
static void remove_task(Model *model, Task *task) {
        Task *leader = task->leader;

        /* The threads that it has made may be read only after it has gone. */
        if (task->murky)
                leader->had_own_pin = leader->had_overridden_pin = true;
        file_remove(model->machine, task == leader ? PATH("proc/%d", task->id) : TASK_PATH(task, ""));
        touch(model, task == leader ? "proc" : PATH("proc/%d/task", leader->id));
        task->leader = NULL;
        task->has_unseen_exit = true;
        TASK_FOREACH(child, model)
                if (child->parent == task) {
                        child->parent = task == leader ? NULL : leader;
                        show_stat(model, child);
                }
}

static void end_other_threads(Model *model, const Task *survivor) {
        const Task *leader = survivor->leader;

        TASK_FOREACH(task, model)
                if (task->leader == leader && task != survivor) {
                        send_event(model, "exit %d %d", leader->id, task->id);
                        if (task != leader)
                                remove_task(model, task);
                }
}

void model_exec(Model *model, Task *task, Name name) {
        Task *leader = task->leader;

        end_other_threads(model, task);
        /* The caller goes on under the leader's number and start time, and its own vanishes without an event. */
        if (task != leader) {
                leader->murky = could_be_another(model, task);
                leader->real = task->real;
                leader->shadow = task->shadow;
                show_affinity(model, leader);
                remove_task(model, task);
        }
        set_name(model, leader, name);
        show_stat(model, leader);
        send_event(model, "exec %d %d", leader->id, leader->id);
}

void model_rename(Model *model, Task *task, Name name) {
        set_name(model, task, name);
        show_stat(model, task);
        send_event(model, "comm %d %d %s", task->leader->id, task->id, name_text(name));
}

void model_exit(Model *model, Task *task) {
        Task *leader = task->leader;

        if (task == leader)
                end_other_threads(model, task);
        send_event(model, "exit %d %d", leader->id, task->id);
        remove_task(model, task);
        if (task == leader)
                show_members(model, leader->unit);
}

void model_pin(Model *model, Task *task, Mask cpus) {
        task->real = task->shadow = requested(model, task->leader->unit, cpus);
        task->leader->had_own_pin = true;
        show_affinity(model, task);
}

static void enter_cpuset(const Model *model, Task *task) {
        task->real = in_new_cpuset(model, task->leader->unit, task->real);
        /* Before Linux 6.2 this wipes a pin out, and may leave just the mask that numatune had put in its place. */
        task->murky |= !model->keeps_requests && task->leader->had_overridden_pin;
        task->shadow = in_new_cpuset(model, task->leader->unit, task->shadow);
        show_affinity(model, task);
}

void model_move(Model *model, Task *leader, UnitId unit) {
        UnitId left = TAKE(leader->unit, unit);
        Slice from = unit_slice(left), to = unit_slice(unit);

        leader->lineages = 0;
        show_members(model, left);
        show_cgroup(model, leader);
        TASK_FOREACH(task, model) {
                if (task->leader != leader)
                        continue;
                /* No event says in which unit PID 1 started it. */
                task->murky |= task->has_unseen_start_mask;
                if (from != to && (model->cpusets[from] || model->cpusets[to]))
                        enter_cpuset(model, task);
        }
}

static void show_cpuset(Model *model, Slice slice, Mask before) {
        Mask cpus = cpuset_of(model, slice);

        if (!model->cpusets[slice])
                return;
        file_put(model->machine, PATH("sys/fs/cgroup/%s/cpuset.cpus.effective", slice_name(slice)), "%s\n", LIST(cpus));
        TASK_FOREACH(task, model)
                if (unit_slice(task->leader->unit) == slice && cpus != before)
                        enter_cpuset(model, task);
}

void model_set_cpuset(Model *model, Slice slice, Mask cpus) {
        Mask before = cpuset_of(model, slice);

        model->cpusets[slice] = cpus;
        show_cpuset(model, slice, before);
}

void model_set_online(Model *model, Mask online) {
        Mask before = model->machine->online;

        machine_set_online(model->machine, online);
        for (Slice slice = 0; slice < N_SLICES; slice++)
                show_cpuset(model, slice, model->cpusets[slice] & before);
        TASK_FOREACH(task, model)
                show_affinity(model, task);
}
