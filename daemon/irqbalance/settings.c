/* SPDX-License-Identifier: MIT */
#include "irqbalance/settings.h"

static bool request_is_current(const IrqbalanceRequest *request, const IrqbalanceFiles *files) {
        return request->fingerprint == irqbalance_files_fingerprint(files);
}

int irqbalance_combine(const IrqbalanceFiles *files, const IrqbalanceRequest *request, const Topology *topology,
                       Irqbalance *ret, Reason *why) {
        _cleanup_(irqbalance_done) Irqbalance irqbalance = {};
        int r;

        r = irqbalance_files_apply(files, topology, &irqbalance, why);
        if (r < 0)
                return r;
        if (request_is_current(request, files)) {
                r = irqbalance_request_apply(request, topology, &irqbalance, why);
                if (r < 0)
                        return r;
        }
        *ret = TAKE_STRUCT(irqbalance);
        return 0;
}

static int reload_files(IrqbalanceSettings *settings, const Kernel *kernel, WriteMonitor *monitor,
                        const Topology *topology) {
        _cleanup_(irqbalance_files_done) IrqbalanceFiles files = {};
        int r;

        r = irqbalance_files_load(kernel, monitor, topology, &files);
        if (r < 0)
                return r;
        mistakes_done(&settings->refused);
        if (files.mistakes.n > 0 && settings->loaded && settings->files.mistakes.n == 0) {
                settings->refused = TAKE_STRUCT(files.mistakes);
                return 0;
        }
        irqbalance_files_done(&settings->files);
        settings->files = TAKE_STRUCT(files);
        settings->loaded = true;
        return 0;
}

int irqbalance_refresh(IrqbalanceSettings *settings, const Kernel *kernel, WriteMonitor *monitor,
                       const Topology *topology, const IrqbalanceRequest *request) {
        Irqbalance irqbalance;
        Reason why;
        bool lapsed;
        int r;

        r = reload_files(settings, kernel, monitor, topology);
        if (r < 0)
                return r;

        lapsed = request->fingerprint != 0 && !request_is_current(request, &settings->files);
        r = irqbalance_combine(&settings->files, request, topology, &irqbalance, &why);
        /* A request was checked when it came, but may have been stored by another version, or for other CPUs. */
        if (r == -EINVAL) {
                lapsed = true;
                r = irqbalance_combine(&settings->files, &(IrqbalanceRequest){}, topology, &irqbalance, &why);
        }
        if (r < 0)
                return r;
        irqbalance_done(&settings->in_force);
        settings->in_force = irqbalance;
        return lapsed ? REQUEST_LAPSED : REQUEST_HOLDS;
}

void irqbalance_settings_done(IrqbalanceSettings *settings) {
        irqbalance_files_done(&settings->files);
        mistakes_done(&settings->refused);
        irqbalance_done(&settings->in_force);
        *settings = (IrqbalanceSettings){};
}
