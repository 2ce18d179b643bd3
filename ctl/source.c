/* SPDX-License-Identifier: MIT */
#include "source.h"
#include "client.h"
#include "status/build.h"
#include "status/json.h"

#define MEASURING_TIME (600 * USEC_PER_MSEC)

static void drop_status(Ctl *ctl) {
        ctl->status = status_unref(ctl->status);
        json_object_put(TAKE_PTR(ctl->document));
}

static void world_free(World *world) {
        world_done(world);
        free(world);
}

DEFINE_CLEANUP(World *, world_free)

void source_done(Ctl *ctl) {
        drop_status(ctl);
        world_freep(&ctl->world);
        ctl->world = NULL;
}

static int ask_daemon(Ctl *ctl, StatusDetail detail) {
        drop_status(ctl);
        return client_get_status(ctl, detail, &ctl->status, &ctl->document);
}

int source_open_world(Ctl *ctl) {
        _cleanup_(world_freep) World *world = NULL;
        const char *root = ctl->root, *config = ctl->config;
        int r;

        if (ctl->world)
                return 0;
        if (client_find_daemon(ctl) && ask_daemon(ctl, STATUS_BRIEF) >= 0) {
                root = ctl->status->root;
                config = config ?: ctl->status->config;
        }

        world = malloc(sizeof(World));
        if (!world)
                return log_oom();
        *world = WORLD_CLOSED;
        r = world_open(world, root, config);
        if (r < 0)
                return r;
        r = world_load_state(world, false);
        if (r < 0)
                return log_error_errno(r, "Cannot read the state");
        ctl->world = TAKE_PTR(world);
        return 0;
}

int source_read_host(Ctl *ctl, const Host **ret) {
        int r = source_open_world(ctl);

        if (r < 0)
                return r;
        r = world_refresh(ctl->world, now());
        if (r < 0)
                return log_error_errno(r, "Cannot read the host");
        *ret = &ctl->world->host;
        return 0;
}

int source_device_node(const Ctl *ctl, const Device *device) {
        return world_match(ctl->world, device)->node;
}

int source_list_mistakes(const Status *status, Strings *ret) {
        _cleanup_(world_done) World world = WORLD_CLOSED;
        int r = world_open(&world, status->root, status->config);

        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(world.rules.mistakes.messages);
        return 0;
}

static int read_memory_usage(const Kernel *kernel, Instance *workload) {
        _cleanup_(pids_done) Pids pids = {};
        int r = instance_list_pids(workload, &pids);

        if (r < 0)
                return r;
        memory_usage_done(&workload->survey);
        FOREACH(pid, pids) {
                r = memory_usage_add_process(&workload->survey, kernel, *pid);
                if (r < 0)
                        return r;
        }
        workload->surveyed_at = now();
        return 0;
}

/* This reads in line what the daemon has its workers read. */
static int read_world(World *world) {
        int r = load_sample(&world->host.load, world->host.kernel, now());

        if (r < 0)
                return r;
        world->stale |= STALE_DEVICES | STALE_PROCESSES;
        r = world_refresh(world, now());
        if (r < 0)
                return r;
        FOREACH(service, world->roster.services)
                FOREACH(workload, service->instances) {
                        r = read_memory_usage(world->host.kernel, *workload);
                        if (r < 0)
                                return r;
                }
        return 0;
}

static int refresh_and_plan(World *world, Plan *ret) {
        int r = world_refresh(world, now());

        if (r < 0)
                return r;
        /* With no earlier reading, the counts are those since boot. */
        FOREACH(record, world->state.records.irqs)
                record->counted = true;
        r = world_read_figures(world, now());
        if (r < 0)
                return r;
        return plan_make(world, false, ret);
}

static bool is_measuring(const Plan *plan) {
        FOREACH(service, plan->services)
                if (service->state == SERVICE_MEASURING)
                        return true;
        return false;
}

static int build_without_daemon(World *world, StatusDetail detail, const Status **ret) {
        _cleanup_(plan_done) Plan plan = {};
        int r = read_world(world);

        if (r < 0)
                return r;
        r = refresh_and_plan(world, &plan);
        if (r < 0)
                return r;
        if (is_measuring(&plan)) {
                plan_done(&plan);
                usleep(MEASURING_TIME);
                r = refresh_and_plan(world, &plan);
                if (r < 0)
                        return r;
        }
        return status_build(world, &plan, &(DaemonStatus){ MODE_NO_DAEMON }, detail, ret);
}

int source_build(Ctl *ctl, StatusDetail detail) {
        int r = source_open_world(ctl);

        if (r < 0)
                return r;
        drop_status(ctl);
        r = build_without_daemon(ctl->world, detail, &ctl->status);
        if (r < 0)
                return log_error_errno(r, "Cannot read the host");
        if (ctl->json && status_to_json(ctl->status, detail, &ctl->document) < 0)
                return log_oom();
        return 0;
}

int source_fetch(Ctl *ctl, StatusDetail detail) {
        if (!ctl->config && client_find_daemon(ctl))
                return ask_daemon(ctl, detail);
        if (!ctl->config && !ctl->root && !ctl->world && client_daemon_is_running())
                log_notice("numad-tune is running, but cannot be reached on the system bus; this is the host as seen "
                           "without it.");
        return source_build(ctl, detail);
}
