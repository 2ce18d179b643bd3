/* SPDX-License-Identifier: MIT */
/* The methods that change something. */

#include <assert.h>

#include "base/text.h"
#include "bus/parts.h"

#define UNANSWERED_MAX 128
#define WORDS_MAX 65536

/* Returns the Verb, or -1. */
static int find_verb(sd_bus_message *call) {
        static const char *const members[] = {
                [VERB_RELOAD] = "Reload",        [VERB_PAUSE] = "Pause",          [VERB_RESUME] = "Resume",
                [VERB_REVERT] = "Revert",        [VERB_REGISTER] = "Register",    [VERB_UNREGISTER] = "Unregister",
                [VERB_REVERT_ONE] = "RevertOne", [VERB_RESUME_ONE] = "ResumeOne", [VERB_IRQBALANCE_START] = "Start",
                [VERB_IRQBALANCE_STOP] = "Stop", [VERB_IRQBALANCE_SET] = "Set",
        };

        for (Verb verb = 0; verb < ELEMENTSOF(members); verb++) {
                const char *interface =
                        verb >= VERB_IRQBALANCE_START ? BUS_IRQBALANCE_INTERFACE : BUS_MANAGER_INTERFACE;

                if (sd_bus_message_is_method_call(call, interface, members[verb]) > 0)
                        return (int) verb;
        }
        return -1;
}

bool bus_is_command(sd_bus_message *call) {
        return streq_ptr(sd_bus_message_get_path(call), BUS_PATH) && find_verb(call) >= 0;
}

static int read_words(sd_bus_message *call, Strings *words) {
        int r = sd_bus_message_enter_container(call, 'a', "s");

        if (r < 0)
                return r;
        for (;;) {
                const char *word;

                r = sd_bus_message_read(call, "s", &word);
                if (r < 0)
                        return r;
                if (r == 0)
                        return sd_bus_message_exit_container(call);
                if (words->n >= WORDS_MAX)
                        return -E2BIG;
                r = strings_add(words, word);
                if (r < 0)
                        return r;
        }
}

static int read_registration(sd_bus_message *call, Command *command) {
        int r = sd_bus_message_read(call, "s", &command->subject);

        if (r < 0)
                return r;
        return read_words(call, &command->words);
}

static int read_revert(sd_bus_message *call, Command *command) {
        int persist, r = sd_bus_message_read(call, "sb", &command->subject, &persist);

        if (r < 0)
                return r;
        command->persist = persist;
        return 0;
}

static int read_irqbalance_start(sd_bus_message *call, Command *command) {
        int oneshot, r = read_words(call, &command->words);

        if (r < 0)
                return r;
        r = sd_bus_message_read(call, "ssb", &command->mask, &command->list, &oneshot);
        if (r < 0)
                return r;
        command->oneshot = oneshot;
        return 0;
}

static int read_command(sd_bus_message *call, Command *command) {
        int verb = find_verb(call), r = sd_bus_message_rewind(call, true);

        assert(verb >= 0);
        if (r < 0)
                return r;
        command->verb = verb;
        switch (command->verb) {
        case VERB_REGISTER:
                return read_registration(call, command);
        case VERB_REVERT_ONE:
                return read_revert(call, command);
        case VERB_RESUME_ONE:
        case VERB_UNREGISTER:
                return sd_bus_message_read(call, "s", &command->subject);
        case VERB_IRQBALANCE_START:
                return read_irqbalance_start(call, command);
        case VERB_IRQBALANCE_SET:
                return sd_bus_message_read(call, "ss", &command->subject, &command->value);
        default:
                return 0;
        }
}

static void command_done(Command *command) {
        strings_done(&command->words);
}

/* The reply waits for bus_answer_commands(), so that a caller returns only when the daemon has acted. */
static int run_command(Bus *bus, sd_bus_message *call, pid_t caller, sd_bus_error *error) {
        _cleanup_(command_done) Command command = { .caller = caller };
        int r;

        if (bus->unanswered.n >= UNANSWERED_MAX)
                return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED, "Too many commands are under way.");
        r = read_command(call, &command);
        if (r < 0)
                return r;
        r = bus->run_command(bus->userdata, &command, error);
        if (r < 0)
                return r;
        r = vector_append(&bus->unanswered, ((PendingCommand){ call, command.verb, now() }));
        if (r < 0)
                return r;
        sd_bus_message_ref(call);
        return 1;
}

void bus_answer_commands(Bus *bus, CommandJudge judge) {
        size_t kept = 0;

        FOREACH(command, bus->unanswered) {
                _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
                int r = judge(bus->userdata, command, &error);

                if (r == COMMAND_UNDER_WAY) {
                        bus->unanswered.items[kept++] = *command;
                        continue;
                }
                if (r < 0)
                        (void) sd_bus_reply_method_errno(command->call, r, &error);
                else
                        (void) sd_bus_reply_method_return(command->call, NULL);
                sd_bus_message_unref(command->call);
        }
        bus->unanswered.n = kept;
}

static int method_command(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        return bus_authorize(userdata, call, run_command, error);
}

/* clang-format off */
static const sd_bus_vtable manager_vtable[] = {
        SD_BUS_VTABLE_START(0),
        SD_BUS_METHOD_WITH_ARGS("Reload", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Pause", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Resume", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("Revert", SD_BUS_NO_ARGS,
                                SD_BUS_NO_RESULT, method_command, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("RevertOne", SD_BUS_ARGS("s", name, "b", persist), SD_BUS_NO_RESULT, method_command,
                                SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("ResumeOne", SD_BUS_ARGS("s", name), SD_BUS_NO_RESULT, method_command,
                                SD_BUS_VTABLE_UNPRIVILEGED),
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

int bus_add_commands(Bus *bus) {
        int r = sd_bus_add_object_vtable(bus->connection, NULL, BUS_PATH, BUS_MANAGER_INTERFACE, manager_vtable, bus);

        if (r < 0)
                return r;
        return sd_bus_add_object_vtable(bus->connection, NULL, BUS_PATH, BUS_IRQBALANCE_INTERFACE, irqbalance_vtable,
                                        bus);
}
