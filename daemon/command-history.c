/* SPDX-License-Identifier: MIT */
#include "command-history.h"
#include "base/log.h"

Cause command_cause(const Command *command) {
        switch (command->verb) {
        case VERB_PAUSE:
                return CAUSE_PAUSE;
        case VERB_RESUME:
        case VERB_RESUME_ONE:
                return CAUSE_RESUME;
        case VERB_REVERT:
        case VERB_REVERT_ONE:
                return CAUSE_REVERT;
        case VERB_REGISTER:
                return CAUSE_REGISTER;
        case VERB_UNREGISTER:
                return CAUSE_UNREGISTER;
        case VERB_IRQBALANCE_START:
        case VERB_IRQBALANCE_STOP:
        case VERB_IRQBALANCE_SET:
                return CAUSE_IRQBALANCE;
        default:
                return CAUSE_RULES;
        }
}

static void describe_request(const Command *command, char *buffer, size_t size) {
        if (command->verb == VERB_IRQBALANCE_STOP) {
                text_format(buffer, size, "was stopped, so interrupts are left alone until it starts again.");
                return;
        }
        if (command->verb == VERB_IRQBALANCE_SET) {
                text_format(buffer, size, "was told '%.40s%s%.200s' through its socket.", command->subject,
                            isempty(command->value) ? "" : " ", command->value ?: "");
                return;
        }

        text_format(buffer, size, "was started%s", command->words.n > 0 ? " with" : "");
        FOREACH(word, command->words)
                if (strlen(buffer) < size / 2)
                        text_append(buffer, size, " %.200s", *word);
        text_append(buffer, size, "; numad-tune places the interrupts in its stead.");
}

/* Some tools restart irqbalance.service for every container. */
static int note_request(History *history, const Inputs *inputs, const Command *command) {
        char message[PLACEMENT_MESSAGE_MAX];

        describe_request(command, message, sizeof(message));
        return history_add_routine(history,
                                   &(Placement){
                                           .kind = SUBJECT_SERVICE,
                                           .subject = "irqbalance",
                                           .units = IRQBALANCE_UNIT,
                                           .action = ACTION_REQUEST,
                                           .cause = CAUSE_IRQBALANCE,
                                           .message = message,
                                   },
                                   NULL, &(Routine){ "irqbalance", .unit = IRQBALANCE_UNIT },
                                   kernel_now(inputs->host.kernel));
}

void command_record(History *history, const Inputs *inputs, const Command *command, bool was_paused) {
        Placement note = { .cause = command_cause(command), .level = LOG_NOTICE };
        int r = 0;

        if (inputs->undo.paused && !was_paused)
                history_note(&note, "Paused until 'numatunectl resume' or a reboot.");
        if (!inputs->undo.paused && was_paused)
                history_note(&note, "Resumed: the pause is over.");

        if (command->verb == VERB_RELOAD)
                r = history_note_reload(history, inputs);
        else if (note.cause == CAUSE_IRQBALANCE)
                r = note_request(history, inputs, command);
        else if (note.cause == CAUSE_REGISTER || note.cause == CAUSE_UNREGISTER || note.cause == CAUSE_TRIAL)
                r = history_follow_registrations(history, inputs, note.cause);
        if (r < 0)
                log_warning_errno(r, "The command has been carried out, but may be missing from the history");
}

void command_record_reversion(const Inputs *inputs, const Reversion *reversion, Cause cause) {
        Placement note = { .kind = reversion->kind, .subject = reversion->name, .cause = cause, .level = LOG_NOTICE };
        char units[PLACEMENT_LIST_MAX] = "", names[PLACEMENT_LIST_MAX] = "";

        if (reversion->kind == SUBJECT_DEVICE)
                note.device_id = reversion->id;
        FOREACH(workload, inputs->workloads.all)
                if (reversion->kind == SUBJECT_SERVICE && workload_answers_to(*workload, reversion->id)) {
                        names_add(names, sizeof(names), (*workload)->rule->name);
                        if ((*workload)->unit)
                                names_add(units, sizeof(units), (*workload)->unit);
                }
        note.units = units[0] ? units : NULL;
        note.names = names[0] ? names : NULL;

        if (cause == CAUSE_RESUME)
                history_note(&note, "was resumed, and is no longer left alone.");
        else
                history_note(&note, "was reverted, and is left alone until it is resumed%s.",
                             reversion->persistent ? ", also after a reboot" : " or the host reboots");
}
