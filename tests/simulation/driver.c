/* SPDX-License-Identifier: MIT */
#include <pthread.h>

#include "driver.h"
#include "workloads/unit-settings.h"

#define PASSES_PER_TURN_MAX 50

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap */
typeof(pthread_create) __wrap_pthread_create;

/* A job runs at once, so that a seed always gives the same history. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *job) {
        run(job);
        return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void check(int r, const char *what) {
        if (r < 0)
                fail("%s failed: %s", what, strerror(-r));
}

static void request_pass(Driver *driver, const PassRequest *request) {
        pass_request_merge(&driver->request, request);
        driver->pass_due = true;
}

static void set_clock(Driver *driver) {
        kernel_tree_set_clock(driver->reconciler.inputs.host.kernel, ++driver->model->machine->time);
}

static void run_pass(Driver *driver) {
        PassRequest request = TAKE(driver->request, PASS_REQUEST(0, CAUSE_DRIFT));
        Reconciler *reconciler = &driver->reconciler;
        PassOutcome outcome;

        set_clock(driver);
        check(reconciler_pass(reconciler, &request, !driver->reload_owed, &outcome), "a pass");
        check(job_queue_collect(reconciler->workers.context.queue), "a job");
        driver->reload_owed |= outcome.drop_ins_changed;
        driver->pass_due = reconciler_wants_pass(reconciler, !driver->reload_owed);
}

void driver_hear(Driver *driver) {
        if (driver->running && workloads_take_events(&driver->reconciler.inputs.workloads))
                driver_notify(driver, STALE_PROCESS_EVENTS);
        if (TAKE(driver->model->losing_events, false))
                tell(driver->model->machine, "events are heard again");
}

void driver_turn(Driver *driver) {
        driver_hear(driver);
        if (!driver->running || !driver->pass_due)
                return;

        tell(driver->model->machine, "    a pass%s", driver->request.stale & STALE_INTERVAL ? " with a sweep" : "");
        model_show_time(driver->model);
        for (unsigned n = 0; driver->pass_due; n++) {
                if (n == PASSES_PER_TURN_MAX)
                        fail("the daemon does not come to rest");
                run_pass(driver);
        }
        model_take_moves(driver->model);
}

void driver_start(Driver *driver) {
        driver->reconciler = RECONCILER_CLOSED;
        check(reconciler_open(&driver->reconciler, &(Options){ .root = driver->model->machine->root }, NULL),
              "the start");
        driver->running = driver->pass_due = true;
        driver->request = PASS_REQUEST(0, CAUSE_START);
        driver_turn(driver);
}

void driver_kill(Driver *driver) {
        reconciler_done(&driver->reconciler);
        driver->running = false;
}

void driver_stop(Driver *driver) {
        set_clock(driver);
        model_show_time(driver->model);
        check(reconciler_store_for_exit(&driver->reconciler, !driver->reload_owed), "the last store");
        driver_kill(driver);
}

void driver_notify(Driver *driver, Stale stale) {
        if (driver->running)
                request_pass(driver, &PASS_REQUEST(stale, stale == STALE_INTERVAL ? CAUSE_DRIFT : CAUSE_EVENT));
}

void driver_notify_job(Driver *driver, UnitId unit) {
        if (driver->running && workloads_concern_unit(&driver->reconciler.inputs.workloads, unit_name(unit)))
                driver_notify(driver, STALE_CGROUPS | STALE_SELECTORS);
}

void driver_command(Driver *driver, const Command *command) {
        _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
        PassRequest request;
        int r;

        set_clock(driver);
        r = command_run(&driver->reconciler, command, &request, &error);
        if (r < 0)
                fail("the command was refused: %s", error.message ?: strerror(-r));
        request_pass(driver, &request);
        driver_turn(driver);
}

void driver_reload_pid1(Driver *driver) {
        if (!TAKE(driver->reload_owed, false))
                return;

        tell(driver->model->machine, "PID 1 reloads");
        for (UnitId unit = 0; unit < N_SERVICES; unit++)
                driver->start_cpus[unit] =
                        file_get_mask(driver->model->machine,
                                      PATH("run/systemd/system/%s.d/" DROP_IN_NAME, unit_name(unit)), "CPUAffinity=");
        driver_notify(driver, STALE_UNITS);
}
