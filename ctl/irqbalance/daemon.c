/* SPDX-License-Identifier: MIT */
/* The calls that stand in for irqbalance's own work. */

#include <systemd/sd-bus.h>

#include "base/bus-names.h"
#include "base/clock.h"
#include "base/log.h"
#include "client.h"
#include "status/reply.h"

/* At boot, numad-tune is ready before the bus is, and joins it within moments. */
#define WAIT_FOR_DAEMON (5 * USEC_PER_SEC)

typedef struct Call {
        sd_bus *bus;
        sd_bus_message *request, *reply;
        sd_bus_error error;
} Call;

static void call_done(Call *call) {
        sd_bus_error_free(&call->error);
        sd_bus_message_unref(call->request);
        sd_bus_message_unref(call->reply);
        sd_bus_flush_close_unref(call->bus);
        *call = (Call){};
}

static int call_begin(Call *call, const char *interface, const char *method) {
        int r = sd_bus_open_system(&call->bus);

        if (r < 0)
                return r;
        return sd_bus_message_new_method_call(call->bus, &call->request, BUS_NAME, BUS_PATH, interface, method);
}

static int call_send(Call *call) {
        return sd_bus_call(call->bus, call->request, USEC_PER_MINUTE, &call->error, &call->reply);
}

static int call_without_arguments(Call *call, const char *interface, const char *method) {
        int r = call_begin(call, interface, method);

        if (r < 0)
                return r;
        return call_send(call);
}

static int call_start(Call *call, char **flags, bool oneshot) {
        int r = call_begin(call, BUS_IRQBALANCE_INTERFACE, "Start");

        if (r < 0)
                return r;
        r = sd_bus_message_append_strv(call->request, flags);
        if (r < 0)
                return r;
        r = sd_bus_message_append(call->request, "ssb", getenv("IRQBALANCE_BANNED_CPUS") ?: "",
                                  getenv("IRQBALANCE_BANNED_CPULIST") ?: "", oneshot);
        if (r < 0)
                return r;
        return call_send(call);
}

static int call_set(Call *call, const char *setting, const char *value) {
        int r = call_begin(call, BUS_IRQBALANCE_INTERFACE, "Set");

        if (r < 0)
                return r;
        r = sd_bus_message_append(call->request, "ss", setting, value);
        if (r < 0)
                return r;
        return call_send(call);
}

static bool daemon_is_absent(const Call *call) {
        return !call->bus ||
               sd_bus_error_has_names(&call->error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER);
}

static int complain(const Call *call, int r) {
        if (r >= 0)
                return 0;
        if (daemon_is_absent(call))
                return log_refusal(r, "This irqbalance is a client of numad-tune, which cannot be reached. Start it "
                                      "with 'systemctl start numad-tune'.");
        return log_refusal(r, "numad-tune refused: %s", call->error.message ?: strerror(-r));
}

int daemon_start(char **flags, bool oneshot) {
        for (usec_t deadline = now() + WAIT_FOR_DAEMON;; usleep(100 * USEC_PER_MSEC)) {
                _cleanup_(call_done) Call call = {};
                int r = call_start(&call, flags, oneshot);

                if (r >= 0 || !daemon_is_absent(&call) || now() > deadline)
                        return complain(&call, r);
        }
}

int daemon_stop(void) {
        _cleanup_(call_done) Call call = {};
        int r = call_without_arguments(&call, BUS_IRQBALANCE_INTERFACE, "Stop");

        return daemon_is_absent(&call) ? 0 : complain(&call, r);
}

int daemon_set(const char *setting, const char *value) {
        _cleanup_(call_done) Call call = {};

        return complain(&call, call_set(&call, setting, value));
}

int daemon_describe(const Status **ret) {
        _cleanup_(call_done) Call call = {};
        int r = call_without_arguments(&call, BUS_MANAGER_INTERFACE, "Describe");

        if (r < 0)
                return complain(&call, r);
        return status_read_reply(call.reply, STATUS_FULL, ret, NULL);
}
