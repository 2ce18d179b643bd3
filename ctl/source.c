/* SPDX-License-Identifier: MIT */
#include "source.h"
#include "client.h"
#include "offline.h"
#include "status/build.h"
#include "status/json.h"

static void drop_status(Ctl *ctl) {
        ctl->status = status_unref(ctl->status);
        json_object_put(TAKE_PTR(ctl->document));
}

static Inputs *inputs_free(Inputs *inputs) {
        if (inputs)
                inputs_done(inputs);
        free(inputs);
        return NULL;
}

DEFINE_CLEANUP(Inputs *, inputs_free)

void source_done(Ctl *ctl) {
        drop_status(ctl);
        ctl->inputs = inputs_free(ctl->inputs);
}

static int ask_daemon(Ctl *ctl, StatusDetail detail) {
        drop_status(ctl);
        return client_get_status(ctl, detail, &ctl->status, &ctl->document);
}

int source_open_inputs(Ctl *ctl) {
        _cleanup_(inputs_freep) Inputs *inputs = NULL;
        const char *root = ctl->root, *config = ctl->config;
        int r;

        if (ctl->inputs)
                return 0;
        if (client_find_daemon(ctl) && ask_daemon(ctl, STATUS_BRIEF) >= 0) {
                root = ctl->status->root;
                config = config ?: ctl->status->config;
        }

        inputs = malloc(sizeof(Inputs));
        if (!inputs)
                return log_oom();
        *inputs = INPUTS_CLOSED;
        r = inputs_open(inputs, root, config);
        if (r < 0)
                return r;
        r = inputs_load_state(inputs, false);
        if (r < 0)
                return log_error_errno(r, "Cannot read numad-tune's state in /run/numatune");
        ctl->inputs = TAKE_PTR(inputs);
        return 0;
}

int source_read_host(Ctl *ctl, const Host **ret) {
        int r = source_open_inputs(ctl);

        if (r < 0)
                return r;
        r = offline_refresh(ctl->inputs);
        if (r < 0)
                return log_error_errno(r, "Cannot read the host");
        *ret = &ctl->inputs->host;
        return 0;
}

int source_device_node(const Ctl *ctl, const Device *device) {
        assert(ctl->inputs);
        return inputs_match(ctl->inputs, device)->node;
}

static int build_without_daemon(Inputs *inputs, StatusDetail detail, MemoryDepth depth, Plan *plan,
                                const Status **ret) {
        _cleanup_(plan_memory_done) PlanMemory memory = {};
        /* A tree's files have no page tables behind them. */
        int r = offline_measure_and_plan(inputs, isempty(kernel_root(inputs->host.kernel)) ? depth : MEMORY_PAGES,
                                         &memory, plan);

        if (r < 0)
                return r;
        return status_build(inputs, &memory, plan, &(DaemonStatus){ MODE_NO_DAEMON }, detail, ret);
}

static int build(Ctl *ctl, StatusDetail detail, MemoryDepth depth, Plan *plan) {
        int r = source_open_inputs(ctl);

        if (r < 0)
                return r;
        drop_status(ctl);
        r = build_without_daemon(ctl->inputs, detail, depth, plan, &ctl->status);
        if (r < 0)
                return log_error_errno(r, "Cannot read the host");
        if (ctl->json && status_to_json(ctl->status, detail, &ctl->document) < 0)
                return log_oom();
        return 0;
}

static int fetch(Ctl *ctl, StatusDetail detail, MemoryDepth depth) {
        _cleanup_(plan_done) Plan plan = {};

        if (!ctl->config && client_find_daemon(ctl))
                return ask_daemon(ctl, detail);
        if (!ctl->config && !ctl->root && !ctl->inputs && client_daemon_is_running())
                log_notice("numad-tune is running, but does not answer on the system bus. What follows was read from "
                           "the host and the rule files.");
        return build(ctl, detail, depth, &plan);
}

int source_fetch(Ctl *ctl, StatusDetail detail) {
        return fetch(ctl, detail, MEMORY_POLICIES);
}

int source_examine(Ctl *ctl, StatusDetail detail) {
        return fetch(ctl, detail, MEMORY_PAGES);
}

int source_build(Ctl *ctl, StatusDetail detail) {
        _cleanup_(plan_done) Plan plan = {};

        return build(ctl, detail, MEMORY_PAGES, &plan);
}

int source_plan(Ctl *ctl, Plan *plan) {
        return build(ctl, STATUS_FULL, MEMORY_PAGES, plan);
}
