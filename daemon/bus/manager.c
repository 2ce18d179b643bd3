/* SPDX-License-Identifier: MIT */
/* The manager's methods. */

#include "base/text.h"
#include "bus/parts.h"

/* Replies that the bus has not taken off our hands. Past this, a reader is not reading. */
#define UNSENT_MAX 16
#define UNANSWERED_MAX 128
#define WORDS_MAX 65536

static int method_describe(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        Bus *bus = userdata;
        json_object *report;
        const char *text;
        uint64_t unsent;
        int r;

        if (sd_bus_get_n_queued_write(bus->connection, &unsent) >= 0 && unsent > UNSENT_MAX)
                return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED,
                                        "Too many replies are waiting to be read.");
        r = bus->get_report(bus->userdata, streq(sd_bus_message_get_member(call), "Summarize"), &report);
        if (r < 0)
                return r;
        text = document_text(report, false);
        return text ? sd_bus_reply_method_return(call, "s", text) : -ENOMEM;
}

static int read_words(sd_bus_message *call, Strings *words) {
        const char *word;
        int r = sd_bus_message_enter_container(call, 'a', "s");

        while (r > 0 && (r = sd_bus_message_read(call, "s", &word)) > 0)
                if (words->n >= WORDS_MAX || strings_add(words, word) < 0)
                        return words->n >= WORDS_MAX ? -E2BIG : -ENOMEM;
        return r < 0 ? r : sd_bus_message_exit_container(call);
}

static int read_command(sd_bus_message *call, Command *command) {
        static const char *const members[] = {
                [VERB_RELOAD] = "Reload",          [VERB_PAUSE] = "Pause",          [VERB_RESUME] = "Resume",
                [VERB_REVERT] = "Revert",          [VERB_REGISTER] = "Register",    [VERB_UNREGISTER] = "Unregister",
                [VERB_IRQBALANCE_START] = "Start", [VERB_IRQBALANCE_STOP] = "Stop", [VERB_IRQBALANCE_SET] = "Set",
        };
        int r, oneshot = false;

        for (Verb verb = 0; verb < ELEMENTSOF(members); verb++)
                if (streq(members[verb], sd_bus_message_get_member(call)))
                        command->verb = verb;

        r = sd_bus_message_rewind(call, true);
        if (r < 0)
                return r;
        switch (command->verb) {
        case VERB_REGISTER:
                r = sd_bus_message_read(call, "s", &command->subject);
                return r < 0 ? r : read_words(call, &command->words);
        case VERB_UNREGISTER:
                return sd_bus_message_read(call, "s", &command->subject);
        case VERB_IRQBALANCE_START:
                r = read_words(call, &command->words);
                if (r >= 0)
                        r = sd_bus_message_read(call, "ssb", &command->mask, &command->list, &oneshot);
                command->oneshot = oneshot;
                return r;
        case VERB_IRQBALANCE_SET:
                return sd_bus_message_read(call, "ss", &command->subject, &command->value);
        default:
                return 0;
        }
}

/* The reply waits for bus_answer_commands(), so that a caller returns only when the daemon has acted. */
static int run_command(Bus *bus, sd_bus_message *call, sd_bus_error *error) {
        Command command = {};
        int r = bus->unanswered.n < UNANSWERED_MAX
                        ? read_command(call, &command)
                        : sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED, "Too many commands are under way.");

        if (r >= 0)
                r = bus->run_command(bus->userdata, &command, error);
        strings_done(&command.words);
        if (r >= 0)
                r = vector_append(&bus->unanswered, call);
        if (r < 0)
                return r;
        sd_bus_message_ref(call);
        return 1;
}

static int method_command(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        return bus_authorize(userdata, call, run_command, error);
}

/* clang-format off */
static const sd_bus_vtable manager_vtable[] = {
        SD_BUS_VTABLE_START(0),
        SD_BUS_METHOD_WITH_ARGS("Describe", SD_BUS_NO_ARGS,
                                SD_BUS_RESULT("s", report), method_describe, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Summarize", SD_BUS_NO_ARGS,
                                SD_BUS_RESULT("s", report), method_describe, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Reload", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Pause", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Resume", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Revert", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Register", SD_BUS_ARGS("s", unit_or_pid, "as", options),
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Unregister", SD_BUS_ARGS("s", unit_or_pid),
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_SIGNAL_WITH_ARGS("Placed",
                                SD_BUS_ARGS("t", time_usec, "s", kind, "s", subject, "s", cause, "s", message), 0),
        SD_BUS_VTABLE_END,
};

static const sd_bus_vtable irqbalance_vtable[] = {
        SD_BUS_VTABLE_START(0),
        SD_BUS_METHOD_WITH_ARGS("Start", SD_BUS_ARGS("as", flags, "s", banned_mask, "s", banned_list, "b", oneshot),
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Stop", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Set", SD_BUS_ARGS("s", setting, "s", value),
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_VTABLE_END,
};
/* clang-format on */

int bus_add_manager(Bus *bus) {
        int r = sd_bus_add_object_vtable(bus->connection, NULL, BUS_PATH, BUS_MANAGER_INTERFACE, manager_vtable, bus);

        return r < 0 ? r
                     : sd_bus_add_object_vtable(bus->connection, NULL, BUS_PATH, BUS_IRQBALANCE_INTERFACE,
                                                irqbalance_vtable, bus);
}
