/* SPDX-License-Identifier: MIT */
#include "apply/drop-in-history.h"

char *drop_in_summarize(const DropIn *drop_in, char buffer[static DROP_IN_SUMMARY_MAX]) {
        buffer[0] = '\0';
        for (const char *line = drop_in ? drop_in->text : ""; *line; line += strspn(line, "\n")) {
                size_t length = strcspn(line, "\n");

                /* A key with no value only empties a mask for the next line. */
                if (isupper((unsigned char) line[0]) && line[length - 1] != '=')
                        text_append(buffer, DROP_IN_SUMMARY_MAX, "%s%.*s", buffer[0] ? " " : "", (int) length, line);
                line += length;
        }
        return buffer[0] ? buffer : text_format(buffer, DROP_IN_SUMMARY_MAX, "%s", drop_in ? "empty" : "none");
}

static Trigger find_trigger(const Applier *applier, const TrackedService *tracked, bool unchanged) {
        const Plan *plan = applier->plan;
        Cause cause = plan->request.cause;

        if (plan_reverts(plan) || plan->request.transient)
                return trigger_of(cause);
        if (unchanged && cause != CAUSE_START)
                return trigger_of(CAUSE_DRIFT);
        if (tracked && (tracked->fresh || !cause_explains_any_move(cause)))
                return tracked->trigger;
        return causes_explain(&applier->history->causes, cause == CAUSE_DRIFT ? CAUSE_EVENT : cause, plan->time);
}

int tell_drop_in(const Applier *applier, const char *unit, const char *before, const DropIn *after) {
        const TrackedService *tracked = causes_find_unit(&applier->history->causes, unit);
        char message[PLACEMENT_MESSAGE_MAX], to[DROP_IN_SUMMARY_MAX], name[NAME_MAX + 1];
        bool unchanged = streq(before, drop_in_summarize(after, to));
        Trigger trigger = find_trigger(applier, tracked, unchanged);
        Routine routine = tracked ? tracked_routine(tracked, trigger.cause) : (Routine){};

        /* The instance's own entries have been logged or summed up long ago. */
        if (!after && routine.stream && (tracked->ended || tracked->running_since == 0))
                routine.job = (JobId){};

        if (!after)
                FORMAT(message, "removed its drop-in (%s) %s.", before, trigger.phrase);
        else if (unchanged || streq(before, "none"))
                FORMAT(message, "wrote a drop-in (%s) %s; it applies from the unit's next start.", to, trigger.phrase);
        else
                FORMAT(message, "changed its drop-in from %s to %s %s; it applies from the unit's next start.", before,
                       to, trigger.phrase);

        FORMAT(name, "%.*s", (int) (strlen(unit) - (endswith(unit, ".service") ? strlen(".service") : 0)), unit);
        return history_add_routine(applier->history,
                                   &(Placement){
                                           .kind = SUBJECT_SERVICE,
                                           .subject = tracked ? tracked->title : name,
                                           .rule = tracked ? tracked->rule->name : NULL,
                                           .units = unit,
                                           .action = after ? ACTION_WRITE_DROP_IN : ACTION_REMOVE_DROP_IN,
                                           .cause = trigger.cause,
                                           .from = before,
                                           .to = to,
                                           .message = message,
                                   },
                                   NULL, &routine, applier->plan->time);
}
