/* SPDX-License-Identifier: MIT */
#include <systemd/sd-daemon.h>

#include "base/bus-names.h"
#include "base/log.h"
#include "command-history.h"
#include "commands.h"
#include "inputs/names.h"

#define fail(error, name, ...) (sd_bus_error_setf((error), (name), __VA_ARGS__), -EINVAL)

static void append_lines(char *text, size_t size, const Strings *messages, const char *format) {
        FOREACH(message, *messages)
                if (strlen(text) + 1100 < size)
                        text_append(text, size, format, ESCAPE(*message));
}

static int reload(Inputs *inputs, sd_bus_error *error) {
        char text[16384] = "";
        int r;

        (void) sd_notify(false, "RELOADING=1");
        r = inputs_reload_rules(inputs);
        (void) sd_notify(false, "READY=1");
        if (r != -EINVAL)
                return r;

        FOREACH(message, inputs->refused_rules.messages)
                log_error("%s", *message);
        history_note(&(Placement){ .action = ACTION_RELOAD, .cause = CAUSE_RULES, .level = LOG_ERR },
                     "The rule files have a mistake, so the running rules are kept.");
        append_lines(text, sizeof(text), &inputs->refused_rules.messages, "%s\n");
        return fail(error, BUS_ERROR_BAD_RULES, "%sThe running rules are kept.", text);
}

int command_find_process(const Inputs *inputs, const char **name, ProcessStat *ret, char buffer[static 32],
                         sd_bus_error *error) {
        uint64_t pid;
        int r;

        if (parse_unsigned(startswith(*name, "pid:") ?: *name, INT_MAX, &pid) < 0)
                return 0;
        r = process_read(inputs->host.kernel, (pid_t) pid, ret);
        if (r < 0)
                return r;
        if (r == FACT_ABSENT)
                return fail(error, BUS_ERROR_FAILED, "There is no process %d.", (pid_t) pid);
        if (ret->kernel || pid == 1)
                return fail(error, BUS_ERROR_FAILED, "PID 1 and kernel threads are never placed.");
        *name = text_format(buffer, 32, "pid-%d", ret->id);
        return 0;
}

static int register_subject(Inputs *inputs, const Command *command, sd_bus_error *error) {
        const char *name = command->subject;
        ProcessStat process = {};
        char pid_name[32];
        Reason why;
        int r;

        r = command_find_process(inputs, &name, &process, pid_name, error);
        if (r < 0)
                return r;
        r = inputs_register(inputs, name, process.id > 0 ? &process : NULL, process.id == command->caller,
                            &command->words, &why);
        return r == -EINVAL ? fail(error, BUS_ERROR_BAD_RULES, "%s", ESCAPE(why.text)) : r;
}

static int unregister_subject(Inputs *inputs, const Command *command, sd_bus_error *error) {
        const Registration *registration = undo_find_registration(&inputs->undo, command->subject);

        if (!registration)
                return fail(error, BUS_ERROR_NO_SUCH_RULE,
                            "%s is not registered; 'numatunectl services' lists what is.", ESCAPE(command->subject));
        inputs_unregister(inputs, registration);
        return 0;
}

static int take_irqbalance_request(Inputs *inputs, const Command *command, sd_bus_error *error) {
        IrqbalanceRequest start = { .arguments = command->words,
                                    .mask = (char *) command->mask,
                                    .list = (char *) command->list };
        bool starts = command->verb == VERB_IRQBALANCE_START;
        Reason why;
        int r = inputs_request_irqbalance(inputs, starts ? &start : NULL, command->subject, command->value, &why);

        if (r < 0)
                return r == -EINVAL ? fail(error, BUS_ERROR_BAD_RULES, "%s", ESCAPE(why.text)) : r;
        if (starts && !command->oneshot)
                undo_set_mode(&inputs->undo, inputs->undo.paused, false);
        return 0;
}

static int revert_one(Reconciler *reconciler, const Command *command, sd_bus_error *error) {
        const Reversion *reversion;
        Reason why;
        int r = inputs_revert_name(&reconciler->inputs, command->subject, command->persist, &reversion, &why);

        if (r < 0)
                return r == -EINVAL ? fail(error, BUS_ERROR_NO_SUCH_NAME, "Nothing is reverted: %s.", ESCAPE(why.text))
                                    : r;

        command_record_reversion(&reconciler->inputs, reversion, CAUSE_REVERT);
        (void) inputs_store_state(&reconciler->inputs);
        reconciler_begin_revert(reconciler, true);
        return 0;
}

static int resume_one(Reconciler *reconciler, const Command *command, sd_bus_error *error) {
        _cleanup_(reversions_done) Reversions ended = {};
        Reason why;
        int r = inputs_resume_name(&reconciler->inputs, command->subject, &ended, &why);

        if (r < 0)
                return r == -EINVAL ? fail(error, BUS_ERROR_NO_SUCH_NAME, "Nothing is resumed: %s.", ESCAPE(why.text))
                                    : r;

        FOREACH(reversion, ended.list) {
                if (reversion->restoring && reconciler->revert.by_name)
                        reconciler_abort_revert(reconciler, "somebody resumed it before the revert had ended");
                command_record_reversion(&reconciler->inputs, reversion, CAUSE_RESUME);
        }
        return 0;
}

static int change_state(Reconciler *reconciler, const Command *command, sd_bus_error *error) {
        Inputs *inputs = &reconciler->inputs;
        Undo *undo = &inputs->undo;

        switch (command->verb) {
        case VERB_REGISTER:
                return register_subject(inputs, command, error);
        case VERB_UNREGISTER:
                return unregister_subject(inputs, command, error);
        case VERB_REVERT_ONE:
                return revert_one(reconciler, command, error);
        case VERB_RESUME_ONE:
                return resume_one(reconciler, command, error);
        case VERB_IRQBALANCE_START:
        case VERB_IRQBALANCE_SET:
                return take_irqbalance_request(inputs, command, error);
        case VERB_IRQBALANCE_STOP:
                undo_set_mode(undo, undo->paused, true);
                return 0;
        case VERB_PAUSE:
                undo_set_mode(undo, true, undo->halted);
                return 0;
        case VERB_REVERT:
                /* The pause is stored first, so that a daemon which dies in the revert does not come back acting. */
                undo_set_mode(undo, true, undo->halted);
                (void) inputs_store_state(inputs);
                reconciler_begin_revert(reconciler, false);
                return 0;
        default:
                if (!reconciler->revert.by_name)
                        reconciler_abort_revert(reconciler, "somebody resumed the daemon before it had ended");
                undo_set_mode(undo, false, false);
                inputs_mark(inputs, STALE_HOST | STALE_PROCESSES);
                return 0;
        }
}

static int run(Reconciler *reconciler, const Command *command, sd_bus_error *error) {
        if (command->verb == VERB_RELOAD)
                return reload(&reconciler->inputs, error);
        if (reconciler->authority.options.dry_run)
                return fail(error, BUS_ERROR_FAILED, "This daemon was started with --dry-run, and changes nothing.");
        if (authority_take_lock(&reconciler->authority, &reconciler->inputs) < 0)
                return fail(error, BUS_ERROR_FAILED, "This daemon cannot take charge of the host; see its log.");
        return change_state(reconciler, command, error);
}

int command_run(Reconciler *reconciler, const Command *command, PassRequest *ret, sd_bus_error *error) {
        bool was_paused = reconciler->inputs.undo.paused;
        int r = run(reconciler, command, error);

        if (r >= 0)
                command_record(&reconciler->history, &reconciler->inputs, command, was_paused);
        if (r >= 0)
                authority_update(&reconciler->authority, &reconciler->inputs);
        *ret = (PassRequest){ .cause = r >= 0 ? command_cause(command) : CAUSE_DRIFT,
                              .by_command = true,
                              .irqs_once = r >= 0 && command->oneshot };
        return r;
}

int command_conclude(const Reconciler *reconciler, Verb verb, int pass_error, sd_bus_error *error) {
        const Shortfalls *shortfalls = &reconciler->revert.shortfalls;
        int persist_error = reconciler->workers.reversion_writer.current
                                    ? -ETIMEDOUT
                                    : reconciler->inputs.undo.reversions.persistent_error;
        char text[16384] = "";

        if (verb_reverts(verb) && shortfalls_any(shortfalls)) {
                append_lines(text, sizeof(text), &shortfalls->messages, "\n  %s.");
                return fail(error, BUS_ERROR_FAILED, "%s, but the revert is not exact:%s%s",
                            verb == VERB_REVERT ? "The daemon is paused" : "It counts as reverted", text,
                            shortfalls->more ? "\n  There is more of the kind." : "");
        }
        if (pass_error < 0)
                return pass_error;
        if (reconciler->authority.lock_error < 0)
                return fail(error, BUS_ERROR_FAILED, "The daemon cannot start acting (%s); see its log.",
                            strerror(-reconciler->authority.lock_error));
        if ((verb == VERB_REVERT_ONE || verb == VERB_RESUME_ONE) && persist_error < 0)
                return fail(error, BUS_ERROR_FAILED,
                            "The change is in force, but /" PERSISTENT_PATH
                            " cannot be written (%s), so a reboot brings back what that file says.",
                            strerror(-persist_error));
        if (reconciler->store_error < 0)
                return fail(
                        error, BUS_ERROR_FAILED,
                        "The change is in force, but cannot be saved in /run (%s), so it will not outlast the daemon.",
                        strerror(-reconciler->store_error));
        return 0;
}
