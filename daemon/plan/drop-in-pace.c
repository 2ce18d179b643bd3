/* SPDX-License-Identifier: MIT */
#include "plan/drop-ins.h"

#define SETTLING_TIME (10 * USEC_PER_SEC)
/* So many reloads may follow each other, and then there is one for each period. */
#define RATION 3
#define RATION_PERIOD USEC_PER_MINUTE

static int compare_changes(const void *a, const void *b) {
        return COMPARE(((const DropInChange *) a)->hash, ((const DropInChange *) b)->hash);
}

int drop_in_pace_copy(DropInPace *to, const DropInPace *from) {
        to->spent_until = from->spent_until;
        to->wary_until = from->wary_until;
        to->rules_serial = from->rules_serial;
        to->waiting.n = 0;
        FOREACH(change, from->waiting)
                if (vector_append(&to->waiting, *change) < 0)
                        return -ENOMEM;
        return 0;
}

void drop_in_pace_done(DropInPace *pace) {
        vector_done(&pace->waiting);
}

static DropInChange find_change(const Planner *planner, const char *unit, const char *text) {
        DropInChange change = { text_hash(text_hash(TEXT_HASH_START, unit), text), planner->plan->time };
        const DropInChange *known = vector_find(&planner->memory->drop_in_pace.waiting, &change, compare_changes);

        return known ? *known : change;
}

static int list_changes(const Planner *planner, DropInPace *next) {
        const DropIns *present = &planner->inputs->undo.drop_ins, *wanted = &planner->plan->drop_ins;

        FOREACH(drop_in, *wanted) {
                const DropIn *known = drop_ins_find(present, drop_in->unit);

                if ((!known || !streq(known->text, drop_in->text)) &&
                    vector_append(&next->waiting, find_change(planner, drop_in->unit, drop_in->text)) < 0)
                        return -ENOMEM;
        }
        FOREACH(drop_in, *present)
                if (!drop_ins_find(wanted, drop_in->unit) &&
                    vector_append(&next->waiting, find_change(planner, drop_in->unit, "")) < 0)
                        return -ENOMEM;
        vector_sort(&next->waiting, compare_changes);
        return 0;
}

/* An installed unit may start at any moment, as when its device appears during the boot. */
static bool has_first_drop_in(const Planner *planner) {
        FOREACH(service, planner->plan->services) {
                const Workload *workload = service->workload;

                if (workload->installed && workload->unit_facts && !workload->unit_facts->settings.transient &&
                    strings_search(&planner->inputs->workloads.installed, workload->unit) &&
                    drop_ins_find(&planner->plan->drop_ins, workload->unit) &&
                    !drop_in_in_force(&planner->inputs->undo.drop_ins, workload->unit))
                        return true;
        }
        return false;
}

/* Each removal could lead to a first drop-in, which is urgent, so none gets by without having waited its turn. */
static int put_off_removals(const Planner *planner, bool unless_settled) {
        Plan *plan = planner->plan;

        FOREACH(present, planner->inputs->undo.drop_ins)
                if (!drop_ins_find(&plan->drop_ins, present->unit) &&
                    !(unless_settled && plan->time >= find_change(planner, present->unit, "").since + SETTLING_TIME) &&
                    drop_ins_put(&plan->drop_ins, present) < 0)
                        return -ENOMEM;
        return 0;
}

/* A restart now would bring the old drop-in's policy. */
static void put_off_restarts(const Planner *planner) {
        FOREACH(service, planner->plan->services) {
                const char *unit = service->workload->unit;
                const DropIn *wanted, *present;

                if (!streq_ptr(service->reason.code, "restart-needed"))
                        continue;
                wanted = drop_in_in_force(&planner->plan->drop_ins, unit);
                present = drop_in_in_force(&planner->inputs->undo.drop_ins, unit);
                if (wanted && (!present || !streq(wanted->text, present->text)))
                        reason_set(&service->reason, "restart-needed",
                                   "it started without the %s memory policy, but do not restart it yet: its new "
                                   "drop-in is written within a minute, if its nodes stay the same",
                                   memory_policy_name(service->policy));
        }
}

static usec_t find_due_time(const DropInPace *pace) {
        usec_t oldest = UINT64_MAX;

        FOREACH(change, pace->waiting)
                oldest = MIN(oldest, change->since);
        return MAX(oldest + SETTLING_TIME, pace->spent_until - MIN(pace->spent_until, (RATION - 1) * RATION_PERIOD));
}

int drop_ins_pace(const Planner *planner) {
        const DropIns *present = &planner->inputs->undo.drop_ins;
        const DropInPace *last = &planner->memory->drop_in_pace;
        Plan *plan = planner->plan;
        DropInPace *next = &plan->drop_in_pace;
        int r;

        next->spent_until = last->spent_until;
        next->wary_until = last->wary_until;
        next->rules_serial = plan->awaiting ? last->rules_serial : planner->inputs->rules_serial;
        if (last->rules_serial != planner->inputs->rules_serial)
                return 0;

        r = list_changes(planner, next);
        if (r < 0 || next->waiting.n == 0)
                return r;
        if (drop_ins_find_harmful(planner, present, &(size_t){ 0 })) {
                next->wary_until = plan->time + RATION_PERIOD;
                return put_off_removals(planner, false);
        }
        if (plan->time >= next->wary_until && has_first_drop_in(planner))
                return put_off_removals(planner, false);
        if (plan->time >= find_due_time(next)) {
                next->spent_until = MAX(next->spent_until, plan->time) + RATION_PERIOD;
                return put_off_removals(planner, true);
        }

        plan_again_by(plan, find_due_time(next));
        put_off_restarts(planner);
        drop_ins_done(&plan->drop_ins);
        return drop_ins_put_all(&plan->drop_ins, present);
}
