/* SPDX-License-Identifier: MIT */
#include "apply/parts.h"
#include "base/log.h"
#include "state/state-file.h"

#define PLACEMENT_ID_FIELD "MESSAGE_ID=5c1f3a0e9b7d4e2a8f6b0d4c7e19a352"

char *describe_cpus(Set cpus, char buffer[static 64]) {
        char list[SET_TEXT_MAX];

        if (strlen(set_format_list(cpus, list)) > 32)
                return text_format(buffer, 64, "%d CPUs", set_count(cpus));
        return text_format(buffer, 64, "CPU%s %s", plural(set_count(cpus)), list);
}

int announce(const Applier *applier, const char *kind, const char *subject, Cause cause, const char *cpus,
             const char *message, const char *detail) {
        char fields[4][700];

        log_full(LOG_INFO, 0,
                 (const char *const[]){
                         PLACEMENT_ID_FIELD,
                         FORMAT(fields[0], "NUMATUNE_%s=%s", streq(kind, "device") ? "DEVICE" : "SERVICE", subject),
                         FORMAT(fields[1], "NUMATUNE_CAUSE=%s", cause_name(cause)),
                         FORMAT(fields[2], "NUMATUNE_CPUS=%s", cpus), FORMAT(fields[3], "NUMATUNE_MOVES=%s", detail),
                         NULL },
                 "%s: %s", subject, message);
        return history_add(&applier->world->state.history, kind, subject, cause, message, detail);
}

static bool has_irq_moves(const Plan *plan) {
        FOREACH(irq, plan->irqs)
                if (irq->move_to)
                        return true;
        return false;
}

int apply_plan(Applier *applier) {
        State *state = &applier->world->state;
        const Kernel *kernel = applier->world->host.kernel;
        int r;

        applier->thorough |= has_irq_moves(applier->plan);
        r = irqs_note_originals(applier) ?: threads_note_originals(applier);
        r = r ?: steering_note_originals(applier) ?: drop_ins_note(applier);
        if (r < 0)
                return r;

        /* Undoing needs no record, so it goes ahead whatever happens here. */
        applier->store_error = state_store(state, kernel);
        r = irqs_write(applier) ?: threads_write(applier) ?: steering_write(applier) ?: drop_ins_write(applier);
        applier->store_error = state_store(state, kernel);
        return r;
}
