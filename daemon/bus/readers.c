/* SPDX-License-Identifier: MIT */
#include "bus/readers.h"
#include "base/text.h"

#define WAITING_MAX 1024
#define WAITING_PER_SENDER_MAX 128
/* Most callers give up after 25 seconds. */
#define WAIT_MAX (20 * USEC_PER_SEC)
#define RETRY_AFTER (50 * USEC_PER_MSEC)
/* Readers wait while more messages than this are queued for writing. */
#define UNSENT_MAX 16
/* Receiving and queueing a call takes about so many microseconds, which the timing of its answer misses. */
#define COST_OF_A_CALL 100
/* A call that comes this soon after another's answer was already on its way. */
#define ON_ITS_HEELS USEC_PER_MSEC

static const char *sender_of(sd_bus_message *call) {
        return sd_bus_message_get_sender(call) ?: "";
}

static void schedule_release(Readers *readers) {
        usec_t time = MAX(pacer_next(&readers->pacer), readers->retry_at);

        if (readers->waiting.n == 0 || readers->released)
                return;
        if (sd_event_source_set_time(readers->release, MIN(time, readers->waiting.items[0].deadline)) >= 0)
                (void) sd_event_source_set_enabled(readers->release, SD_EVENT_ONESHOT);
}

static void drop_first(Readers *readers) {
        assert(readers->waiting.n > 0 && !readers->released);

        sd_bus_message_unref(readers->waiting.items[0].message);
        vector_remove(&readers->waiting, 0);
        if (readers->waiting.n == 0)
                vector_done(&readers->waiting);
}

static int refuse(sd_bus_message *call, const char *name, const char *message) {
        (void) sd_bus_reply_method_errorf(call, name, "%s", message);
        return 1;
}

static int on_release(sd_event_source *source, uint64_t time, void *userdata) {
        Readers *readers = userdata;
        sd_bus_message *call;

        assert(readers->waiting.n > 0 && !readers->released);
        call = readers->waiting.items[0].message;

        if (now() < readers->waiting.items[0].deadline &&
            sd_bus_enqueue_for_read(sd_bus_message_get_bus(call), call) >= 0) {
                readers->released = true;
                return 0;
        }
        refuse(call, SD_BUS_ERROR_TIMEOUT, "The daemon has no answer yet; try again, or see its log.");
        drop_first(readers);
        schedule_release(readers);
        return 0;
}

/* Runs as soon as sd-bus has answered the call that was let through. */
static int on_finish(sd_event_source *source, void *userdata) {
        Readers *readers = userdata;

        readers->status = status_unref(readers->status);
        readers->answered_at = now();
        if (readers->waiting.n > 0)
                pacer_note_crowd(&readers->pacer, readers->answered_at);
        pacer_charge(&readers->pacer, readers->answered_at,
                     clock_usec(CLOCK_THREAD_CPUTIME_ID) - readers->cpu_time + COST_OF_A_CALL);
        schedule_release(readers);
        return 0;
}

/* A sender's next call goes into the turn after its last one. */
static int add_waiting(Readers *readers, sd_bus_message *call) {
        uint64_t turn = readers->waiting.n > 0 ? readers->waiting.items[0].turn : 0;
        size_t n_own = 0, position = 0;
        WaitingCall *entry;

        FOREACH(other, readers->waiting)
                if (streq(sender_of(other->message), sender_of(call))) {
                        turn = other->turn + 1;
                        n_own++;
                }
        if (n_own >= WAITING_PER_SENDER_MAX || readers->waiting.n >= WAITING_MAX)
                return refuse(call, SD_BUS_ERROR_LIMITS_EXCEEDED, "Too many calls are waiting for an answer.");

        FOREACH(other, readers->waiting)
                position += other->turn <= turn;
        entry = vector_insert(&readers->waiting, position);
        if (!entry)
                return refuse(call, SD_BUS_ERROR_NO_MEMORY, "Out of memory.");
        *entry = (WaitingCall){ sd_bus_message_ref(call), turn, now() + WAIT_MAX };
        schedule_release(readers);
        return 1;
}

static int prepare_answer(Readers *readers, sd_bus_message *call) {
        StatusDetail detail = streq(sd_bus_message_get_member(call), "Describe") ? STATUS_FULL : STATUS_BRIEF;
        uint64_t n_unsent;

        if (sd_bus_get_n_queued_write(sd_bus_message_get_bus(call), &n_unsent) >= 0 && n_unsent > UNSENT_MAX)
                return -EAGAIN;

        readers->cpu_time = clock_usec(CLOCK_THREAD_CPUTIME_ID);
        FORMAT(readers->last_sender, "%s", sender_of(call));
        (void) sd_event_source_set_enabled(readers->finish, SD_EVENT_ONESHOT);

        readers->status = status_unref(readers->status);
        if (sd_bus_message_is_method_call(call, "org.freedesktop.DBus.Peer", NULL))
                return 0;
        return readers->get_status(readers->userdata, detail, &readers->status);
}

static bool must_wait(Readers *readers, sd_bus_message *call) {
        usec_t time = now();

        if (time < readers->answered_at + ON_ITS_HEELS && !streq(sender_of(call), readers->last_sender))
                pacer_note_crowd(&readers->pacer, time);
        return readers->waiting.n > 0 || time < pacer_next(&readers->pacer);
}

int readers_admit(Readers *readers, sd_bus_message *call) {
        bool has_waited = readers->released && call == readers->waiting.items[0].message;
        int r;

        if (!sd_bus_message_get_expect_reply(call))
                return 1;
        if (has_waited)
                readers->released = false;
        else if (must_wait(readers, call))
                return add_waiting(readers, call);

        r = prepare_answer(readers, call);
        if (r == -EAGAIN) {
                readers->retry_at = now() + RETRY_AFTER;
                schedule_release(readers);
                return has_waited ? 1 : add_waiting(readers, call);
        }
        if (has_waited)
                drop_first(readers);
        if (r < 0) {
                (void) sd_bus_reply_method_errno(call, r, NULL);
                return 1;
        }
        return 0;
}

int readers_open(Readers *readers, sd_event *event, StatusGetter get_status, void *userdata) {
        int r;

        readers->get_status = get_status;
        readers->userdata = userdata;
        r = sd_event_add_time(event, &readers->release, CLOCK_MONOTONIC, UINT64_MAX, USEC_PER_MSEC, on_release,
                              readers);
        if (r < 0)
                return r;
        r = sd_event_add_defer(event, &readers->finish, on_finish, readers);
        if (r < 0)
                return r;
        r = sd_event_source_set_priority(readers->finish, SD_EVENT_PRIORITY_IMPORTANT);
        if (r < 0)
                return r;
        return sd_event_source_set_enabled(readers->finish, SD_EVENT_OFF);
}

void readers_clear(Readers *readers) {
        FOREACH(call, readers->waiting)
                sd_bus_message_unref(call->message);
        vector_done(&readers->waiting);
        readers->released = false;
        readers->status = status_unref(readers->status);
        if (readers->release)
                (void) sd_event_source_set_enabled(readers->release, SD_EVENT_OFF);
}

void readers_done(Readers *readers) {
        readers_clear(readers);
        readers->release = sd_event_source_disable_unref(readers->release);
        readers->finish = sd_event_source_disable_unref(readers->finish);
}
