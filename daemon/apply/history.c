/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "apply/history.h"
#include "base/log.h"

#define PLACEMENT_ID_FIELD "MESSAGE_ID=5c1f3a0e9b7d4e2a8f6b0d4c7e19a352"
#define SAID_MAX 1024
#define SHORTFALLS_MAX 20

char *describe_cpus(Set cpus, char buffer[static 64]) {
        char list[SET_TEXT_MAX];

        if (strlen(set_format_list(cpus, list)) > 32)
                return text_format(buffer, 64, "%d CPUs", set_count(cpus));
        return text_format(buffer, 64, "CPU%s %s", plural(set_count(cpus)), list);
}

static void placement_done(Placement *placement) {
        free((char *) placement->subject);
        free((char *) placement->message);
        free((char *) placement->detail);
}

void history_done(History *history) {
        FOREACH(placement, history->placements)
                placement_done(placement);
        vector_done(&history->placements);
        strings_done(&history->said);
}

static void log_placement(const Placement *placement, const char *cpus) {
        char fields[4][700];

        FORMAT(fields[0], "NUMATUNE_%s=%s", placement->kind == SUBJECT_DEVICE ? "DEVICE" : "SERVICE",
               placement->subject);
        FORMAT(fields[1], "NUMATUNE_CAUSE=%s", cause_name(placement->cause));
        FORMAT(fields[2], "NUMATUNE_CPUS=%s", cpus);
        FORMAT(fields[3], "NUMATUNE_MOVES=%s", placement->detail ?: "");
        log_full(LOG_INFO, 0,
                 (const char *const[]){ PLACEMENT_ID_FIELD, fields[0], fields[1], fields[2], fields[3], NULL },
                 "%s: %s", placement->subject, placement->message);
}

int history_add(History *history, const Placement *placement, const char *cpus) {
        Placement copy = {
                .time = clock_usec(CLOCK_REALTIME),
                .kind = placement->kind,
                .cause = placement->cause,
                .subject = strdup(placement->subject),
                .message = strdup(placement->message),
                .detail = strdup(placement->detail ?: ""),
        };

        log_placement(placement, cpus);
        if (!copy.subject || !copy.message || !copy.detail || vector_append(&history->placements, copy) < 0) {
                placement_done(&copy);
                return -ENOMEM;
        }

        history->n_placements++;
        if (history->placements.n > HISTORY_MAX) {
                placement_done(&history->placements.items[0]);
                vector_remove(&history->placements, 0);
        }
        return 0;
}

void history_add_repair(History *history, usec_t duration) {
        history->repairs++;
        history->repair_last = duration;
        history->repair_total += duration;
}

void history_say_once(History *history, int level, const char *format, ...) {
        char message[1024];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);

        if (strings_contain(&history->said, message))
                return;
        if (history->said.n >= SAID_MAX)
                strings_done(&history->said);
        (void) strings_add(&history->said, message);
        log_full(level, 0, NULL, "%s", message);
}

void shortfalls_done(Shortfalls *shortfalls) {
        strings_done(&shortfalls->messages);
        shortfalls->more = false;
}

void shortfalls_add(Shortfalls *shortfalls, const char *format, ...) {
        char message[512];
        va_list arguments;

        if (!shortfalls)
                return;
        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);

        if (!strings_contain(&shortfalls->messages, message) &&
            (shortfalls->messages.n >= SHORTFALLS_MAX || strings_add(&shortfalls->messages, message) < 0))
                shortfalls->more = true;
}
