/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "apply/history.h"
#include "base/log.h"

#define SAID_MAX 1024
#define SHORTFALLS_MAX 20

void history_done(History *history) {
        FOREACH(placement, history->placements)
                placement_done(placement);
        vector_done(&history->placements);
        strings_done(&history->said);
        causes_done(&history->causes);
        streams_done(&history->streams);
        known_rules_done(&history->known_rules);
}

static int keep(History *history, const Placement *placement) {
        Placement brief = *placement, copy;

        brief.detail = DETAIL_SHORT(placement->detail ?: "");
        brief.device_id = brief.rule = brief.units = brief.names = NULL;
        if (placement_copy(&brief, &copy) < 0)
                return -ENOMEM;
        if (vector_append(&history->placements, copy) < 0) {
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

static int write_entry(void *history, const Placement *placement, const char *cpus) {
        placement_log(placement, cpus);
        return placement_is_note(placement) ? 0 : keep(history, placement);
}

#define SINK(history) (&(EntrySink){ write_entry, (history) })

int history_add_routine(History *history, const Placement *placement, const char *cpus, const Routine *routine,
                        usec_t time) {
        Placement stamped = *placement;

        assert(placement->subject || placement_is_note(placement));

        stamped.time = clock_usec(CLOCK_REALTIME);
        return streams_add(&history->streams, &stamped, cpus, routine, time, SINK(history));
}

int history_add(History *history, const Placement *placement, const char *cpus) {
        return history_add_routine(history, placement, cpus, &(Routine){}, 0);
}

void history_note(const Placement *placement, const char *format, ...) {
        char message[PLACEMENT_MESSAGE_MAX];
        Placement note = *placement;
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);

        note.time = clock_usec(CLOCK_REALTIME);
        note.action = placement_is_note(placement) ? placement->action : ACTION_NOTE;
        note.message = message;
        placement_log(&note, NULL);
}

int history_add_pages(History *history, const Inputs *inputs, const Workload *workload, uint64_t bytes, Set sources,
                      Set nodes) {
        const TrackedService *tracked = causes_find(&history->causes, workload->serial);
        Trigger trigger = tracked ? tracked->trigger : trigger_of(CAUSE_EVENT);
        usec_t time = kernel_now(inputs->host.kernel);
        Routine routine = tracked ? tracked_routine(tracked, trigger.cause) : (Routine){};
        char message[PLACEMENT_MESSAGE_MAX];
        Set used = {}, from;

        /* The usage is still that of the walk before the move. */
        FOREACH(part, workload->usage.parts)
                if (part->bytes > 0)
                        set_add(&used, part->node);
        from = set_overlaps(sources, used) ? set_and(sources, used) : sources;
        if (tracked && time >= tracked->running_since + SHORT_JOB_MAX)
                routine.stream = NULL;

        FORMAT(message, "moved %s of its memory to %s, from %s, %s.", FORMAT_BYTES(bytes), DESCRIBE_NODES(nodes),
               DESCRIBE_NODES(from), trigger.phrase);
        return history_add_routine(history,
                                   &(Placement){
                                           ABOUT_WORKLOAD(workload),
                                           .action = ACTION_MOVE_PAGES,
                                           .cause = trigger.cause,
                                           .from = SET_LIST(from),
                                           .to = SET_LIST(nodes),
                                           .count = bytes,
                                           .message = message,
                                   },
                                   NULL, &routine, time);
}

int history_tend(History *history, const Inputs *inputs) {
        return streams_tend(&history->streams, inputs, kernel_now(inputs->host.kernel), false, SINK(history));
}

usec_t history_deadline(const History *history) {
        return streams_deadline(&history->streams);
}

void history_flush(History *history, const Inputs *inputs) {
        /* A daemon that has never started has no kernel to ask for the time. */
        if (!history->known_rules.started)
                return;
        (void) history_follow_registrations(history, inputs, CAUSE_PROCESS);
        (void) streams_tend(&history->streams, inputs, kernel_now(inputs->host.kernel), true, SINK(history));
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
