/* SPDX-License-Identifier: MIT */
#include "apply/streams.h"

#define LOGGED_SINGLY 5
#define FIRST_PERIOD (10 * USEC_PER_SEC)
#define LONGEST_PERIOD (10 * USEC_PER_MINUTE)
/* After this long without a job a stream has ended, and the next job starts a new one. */
#define STREAM_ENDS_AFTER (10 * USEC_PER_MINUTE)
#define JOBS_MAX 4096
#define ENTRIES_PER_JOB_MAX 16

typedef struct Sum {
        Action action;
        Cause cause;
        int level;
        uint64_t count;
        unsigned n_jobs;
        Set from, to;
        char latest[400]; /* The last entry, where a count does not say enough. */
} Sum;

struct Stream {
        char *name, *rule, *unit;
        unsigned n_logged;
        usec_t last_used, period;
        usec_t since, due; /* When the first entry of the sums was made, and when they are to be logged. */
        VECTOR(Sum) sums;
};

typedef struct HeldEntry {
        Placement placement;
        char *cpus;
} HeldEntry;

struct ShortJob {
        JobId id;
        Stream *stream; /* It outlasts its jobs. */
        usec_t since;
        bool logged; /* Nothing of it is held back. */
        VECTOR(HeldEntry) held;
};

static Stream *stream_free(Stream *stream) {
        if (stream) {
                free(stream->name);
                free(stream->rule);
                free(stream->unit);
                vector_done(&stream->sums);
        }
        free(stream);
        return NULL;
}

DEFINE_CLEANUP(Stream *, stream_free)

static void held_entry_done(HeldEntry *entry) {
        placement_done(&entry->placement);
        free(entry->cpus);
}

static void job_drop_entries(ShortJob *job) {
        FOREACH(entry, job->held)
                held_entry_done(entry);
        vector_done(&job->held);
}

void streams_done(Streams *streams) {
        FOREACH(job, streams->jobs) {
                job_drop_entries(*job);
                free(*job);
        }
        FOREACH(stream, streams->streams)
                stream_free(*stream);
        vector_done(&streams->jobs);
        vector_done(&streams->streams);
}

/* NULL without memory. */
static Stream *ensure_stream(Streams *streams, const Routine *routine) {
        _cleanup_(stream_freep) Stream *stream = NULL;

        FOREACH(known, streams->streams)
                if (streq((*known)->name, routine->stream)) {
                        if (!(*known)->unit && replace_string(&(*known)->unit, routine->unit) < 0)
                                return NULL;
                        return *known;
                }

        stream = calloc(1, sizeof(Stream));
        if (!stream || replace_string(&stream->name, routine->stream) < 0 ||
            replace_string(&stream->rule, routine->rule) < 0 || replace_string(&stream->unit, routine->unit) < 0 ||
            vector_append(&streams->streams, stream) < 0)
                return NULL;
        stream->period = FIRST_PERIOD;
        return TAKE_PTR(stream);
}

static bool is_job(JobId id) {
        return id.pid > 0 || id.serial > 0;
}

static ShortJob *find_job(const Streams *streams, JobId id) {
        FOREACH(job, streams->jobs)
                if ((*job)->id.pid == id.pid && (id.pid > 0 || (*job)->id.serial == id.serial))
                        return *job;
        return NULL;
}

static ShortJob *add_job(Streams *streams, Stream *stream, JobId id, usec_t time) {
        ShortJob *job = calloc(1, sizeof(ShortJob));

        if (!job || vector_append(&streams->jobs, job) < 0) {
                free(job);
                return NULL;
        }
        *job = (ShortJob){ id, stream, time, .logged = stream->n_logged < LOGGED_SINGLY };
        stream->n_logged += job->logged;
        return job;
}

static void add_list(Set *set, const char *list) {
        Set more;

        if (list && set_parse_list(list, &more) >= 0)
                *set = set_or(*set, more);
}

/* `made` is when the entry was made, and `time` is the present. */
static int sum_up(Stream *stream, const Placement *placement, bool of_new_job, usec_t made, usec_t time) {
        Sum *sum = NULL;

        FOREACH(known, stream->sums)
                if (known->action == placement->action && known->cause == placement->cause)
                        sum = known;
        if (!sum && !(sum = vector_push(&stream->sums)))
                return -ENOMEM;

        stream->since = stream->due > 0 ? MIN(stream->since, made) : made;
        stream->due = stream->due ?: time + stream->period;
        sum->action = placement->action;
        sum->cause = placement->cause;
        sum->level = placement->level;
        sum->count += placement->count ?: 1;
        sum->n_jobs += of_new_job;
        add_list(&sum->from, placement->from);
        add_list(&sum->to, placement->to);
        FORMAT(sum->latest, "%s", placement->message);
        return 0;
}

static int hold(ShortJob *job, const Placement *placement, const char *cpus) {
        HeldEntry entry = {};

        if (placement_copy(placement, &entry.placement) < 0 || replace_string(&entry.cpus, cpus) < 0 ||
            vector_append(&job->held, entry) < 0) {
                held_entry_done(&entry);
                return -ENOMEM;
        }
        return 0;
}

static int log_job(ShortJob *job, const EntrySink *sink) {
        int error = 0;

        FOREACH(entry, job->held) {
                int r = sink->write(sink->userdata, &entry->placement, entry->cpus);

                error = MIN(error, r);
        }
        job_drop_entries(job);
        job->logged = true;
        return error;
}

static int sum_up_job(ShortJob *job, usec_t time, const EntrySink *sink) {
        bool counted[N_ACTIONS] = {};
        int error = 0;

        FOREACH(entry, job->held) {
                const Placement *placement = &entry->placement;
                int r = sum_up(job->stream, placement, !TAKE(counted[placement->action], true), job->since, time);

                if (r < 0)
                        r = sink->write(sink->userdata, placement, entry->cpus);
                error = MIN(error, r);
        }
        job_drop_entries(job);
        return error;
}

/* Returns whether the entry has been held or summed up. */
static bool absorb(Streams *streams, const Placement *placement, const char *cpus, const Routine *routine,
                   usec_t time) {
        Stream *stream = routine->stream ? ensure_stream(streams, routine) : NULL;
        ShortJob *job;

        if (!stream)
                return false;
        stream->last_used = time;
        if (routine->minor)
                return sum_up(stream, placement, false, time, time) >= 0;

        job = is_job(routine->job) ? find_job(streams, routine->job) : NULL;
        if (!job && is_job(routine->job) && streams->jobs.n < JOBS_MAX)
                job = add_job(streams, stream, routine->job, time);
        if (job)
                return !job->logged && job->held.n < ENTRIES_PER_JOB_MAX && hold(job, placement, cpus) >= 0;

        if (stream->n_logged >= LOGGED_SINGLY)
                return sum_up(stream, placement, is_job(routine->job), time, time) >= 0;
        stream->n_logged++;
        return false;
}

int streams_add(Streams *streams, const Placement *placement, const char *cpus, const Routine *routine, usec_t time,
                const EntrySink *sink) {
        ShortJob *job;
        int earlier, r;

        if (absorb(streams, placement, cpus, routine, time))
                return 0;
        job = is_job(routine->job) ? find_job(streams, routine->job) : NULL;
        earlier = job ? log_job(job, sink) : 0;
        r = sink->write(sink->userdata, placement, cpus);
        return MIN(earlier, r);
}

static char *describe_span(usec_t span, char buffer[static 32]) {
        bool in_minutes = span > 2 * USEC_PER_MINUTE;
        usec_t unit = in_minutes ? USEC_PER_MINUTE : USEC_PER_SEC;
        uintmax_t n = MAX((span + unit / 2) / unit, 1);

        if (n == 1)
                return text_format(buffer, 32, "second");
        return text_format(buffer, 32, "%ju %s", n, in_minutes ? "minutes" : "seconds");
}

static void describe_sum(const Sum *sum, char *buffer, size_t size) {
        const char *s = plural(sum->count);
        uintmax_t n = sum->count;
        char whose[64] = "";

        if (sum->n_jobs > 0)
                FORMAT(whose, " of %u short job%s", sum->n_jobs, plural(sum->n_jobs));

        switch (sum->action) {
        case ACTION_MOVE_THREADS:
                text_append(buffer, size, "moved %ju %sthread%s%s from %s to %s%s%s.", n,
                            sum->n_jobs == 0 && sum->cause == CAUSE_PROCESS ? "new " : "", s, whose,
                            DESCRIBE_CPUS(sum->from), DESCRIBE_CPUS(sum->to), sum->cause == CAUSE_DRIFT ? " " : "",
                            sum->cause == CAUSE_DRIFT ? cause_phrase(sum->cause) : "");
                break;
        case ACTION_RESTORE_THREADS:
                text_append(buffer, size, "moved %ju thread%s that had left the service from %s back to %s.", n, s,
                            DESCRIBE_CPUS(sum->from), DESCRIBE_CPUS(sum->to));
                break;
        case ACTION_MOVE_PAGES:
                text_append(buffer, size, "moved %s of the memory%s from %s to %s.", FORMAT_BYTES(sum->count), whose,
                            DESCRIBE_NODES(sum->from), DESCRIBE_NODES(sum->to));
                break;
        case ACTION_WRITE_DROP_IN:
                text_append(buffer, size, "wrote %ju drop-in%s%s.", n, s, whose);
                break;
        case ACTION_REMOVE_DROP_IN:
                text_append(buffer, size, "removed %ju drop-in%s of instances that had ended.", n, s);
                break;
        case ACTION_HOLD_BACK:
                text_append(buffer, size,
                            "could not apply the rule to %ju short job%s, the last of them for this reason: %s", n, s,
                            sum->latest);
                break;
        case ACTION_REGISTER:
                text_append(buffer, size, "registered %ju short job%s.", n, s);
                break;
        case ACTION_UNREGISTER:
                text_append(buffer, size, "the registration%s of %ju short job%s ended.", s, n, s);
                break;
        default:
                text_append(buffer, size, "%ju more request%s came. The last: %s", n, s, sum->latest);
        }
}

static int log_sum(const Stream *stream, const Sum *sum, usec_t time, const EntrySink *sink) {
        bool has_places = !set_empty(sum->to);
        char message[PLACEMENT_MESSAGE_MAX];
        Placement placement = {
                .time = clock_usec(CLOCK_REALTIME),
                .kind = SUBJECT_SERVICE,
                .subject = stream->name,
                .rule = stream->rule,
                .units = stream->unit,
                .action = sum->action,
                .cause = sum->cause,
                .level = sum->level,
                .from = has_places ? SET_LIST(sum->from) : NULL,
                .to = has_places ? SET_LIST(sum->to) : NULL,
                .count = sum->count,
                .n_jobs = sum->n_jobs,
                .message = message,
        };

        FORMAT(message, "in the last %s, ", describe_span(time - stream->since, (char[32]){}));
        describe_sum(sum, message, sizeof(message));
        return sink->write(sink->userdata, &placement, sum->action == ACTION_MOVE_THREADS ? placement.to : NULL);
}

static int log_sums(Stream *stream, usec_t time, const EntrySink *sink) {
        int error = 0;

        FOREACH(sum, stream->sums) {
                int r = log_sum(stream, sum, time, sink);

                error = MIN(error, r);
        }
        vector_done(&stream->sums);
        stream->due = 0;
        stream->period = MIN(2 * stream->period, LONGEST_PERIOD);
        return error;
}

static bool is_running(const Inputs *inputs, JobId id) {
        const Workload *workload = id.pid > 0 ? NULL : workloads_find(&inputs->workloads, id.serial);

        if (id.pid > 0)
                FOREACH(registration, inputs->undo.registrations)
                        if (registration->rule->match.pid == id.pid)
                                return true;
        return workload && workload->processes.n > 0;
}

int streams_tend(Streams *streams, const Inputs *inputs, usec_t time, bool all, const EntrySink *sink) {
        size_t kept = 0;
        int error = 0, r;

        FOREACH(job, streams->jobs) {
                bool running = is_running(inputs, (*job)->id);

                if (running && !all && time < (*job)->since + SHORT_JOB_MAX) {
                        streams->jobs.items[kept++] = *job;
                        (*job)->stream->last_used = time;
                        continue;
                }
                r = running ? log_job(*job, sink) : sum_up_job(*job, time, sink);
                error = MIN(error, r);
                free(*job);
        }
        streams->jobs.n = TAKE(kept, 0);

        FOREACH(slot, streams->streams) {
                Stream *stream = *slot;

                r = stream->due > 0 && (all || time >= stream->due) ? log_sums(stream, time, sink) : 0;
                error = MIN(error, r);
                if (stream->due == 0 && time >= stream->last_used + STREAM_ENDS_AFTER)
                        stream_free(stream);
                else
                        streams->streams.items[kept++] = stream;
        }
        streams->streams.n = kept;
        return error;
}

usec_t streams_deadline(const Streams *streams) {
        usec_t first = UINT64_MAX;

        FOREACH(job, streams->jobs)
                if ((*job)->held.n > 0)
                        first = MIN(first, (*job)->since + SHORT_JOB_MAX);
        FOREACH(stream, streams->streams)
                if ((*stream)->due > 0)
                        first = MIN(first, (*stream)->due);
        return first == UINT64_MAX ? 0 : first;
}
