/* SPDX-License-Identifier: MIT */
#include "oracle.h"

typedef enum Applies {
        APPLIES_NOT,
        APPLIES_PERHAPS, /* That depends on what the daemon happened to see of a family. */
        APPLIES_SURELY,
} Applies;

static _Noreturn void fail_for(const Model *model, const Task *culprit, const char *complaint) {
        TASK_FOREACH(task, model)
                tell(model->machine, "thread %d (%s) of %d in %s is on %s, and its shadow on %s", task->id,
                     name_text(task->name), task->leader->id, unit_name(task->leader->unit),
                     LIST(model_shown(model, task->real)), LIST(model_shown(model, task->shadow)));
        fail("thread %d %s", culprit->id, complaint);
}

static bool founds(const Wish *wish, const Task *leader) {
        return wish->subject == BY_NAME ? leader->name == wish->name
                                        : wish->subject == BY_PID && leader->serial == wish->serial;
}

void oracle_note_sweep(Model *model, const Rulebook *rulebook) {
        TASK_FOREACH(task, model)
                FOREACH_ARRAY(wish, rulebook->wishes)
                        if (task == task->leader && founds(wish, task))
                                task->lineages |= wish->lineage;
}

static Applies applies(const Model *model, const Wish *wish, const Task *task) {
        const Task *leader = task->leader;

        if (wish->subject == BY_NOTHING || (wish->only_io_threads && task->name != NAME_IO))
                return APPLIES_NOT;
        if (wish->subject == BY_UNIT)
                return leader->unit == wish->unit ? APPLIES_SURELY : APPLIES_NOT;
        if (wish->subject == BY_SLICE)
                return unit_slice(leader->unit) == unit_slice(wish->unit) ? APPLIES_SURELY : APPLIES_NOT;
        if (leader->lineages & wish->lineage)
                return APPLIES_SURELY;
        return set_overlaps(leader->ancestry, wish->subject == BY_PID ? set_of(wish->serial) : model->named[wish->name])
                       ? APPLIES_PERHAPS
                       : APPLIES_NOT;
}

static void check_follows(const Model *model, const Wish *wish, const Task *task, bool even_if_pinned) {
        int node = wish_node(wish, model->machine);
        Mask online = model->machine->online;

        if (model_allowed(model, task->leader->unit) == online &&
            (even_if_pinned || model_shown(model, task->shadow) == online) &&
            !mask_within(model_shown(model, task->real), NODE_CPUS(node)))
                fail_for(model, task, "does not follow its rule");
}

void oracle_check_placement(const Model *model, const Rulebook *rulebook, bool may_override) {
        TASK_FOREACH(task, model) {
                bool moved = model_shown(model, task->real) != model_shown(model, task->shadow);
                const Wish *last = NULL;

                if (task->murky)
                        continue;
                FOREACH_ARRAY(wish, rulebook->wishes)
                        if (applies(model, wish, task) != APPLIES_NOT)
                                last = wish;

                if (moved && !last)
                        fail_for(model, task, "has no rule, and yet has not been released");
                if (moved && !may_override && task->shadow.request != ALL_CPUS)
                        fail_for(model, task, "has pinned itself, and yet has been moved");
                if (last && applies(model, last, task) == APPLIES_SURELY)
                        check_follows(model, last, task, last->forces_pinned);
        }
}

void oracle_check_run(const Model *model, const Wish *wish, const Task *task) {
        if (applies(model, wish, task) != APPLIES_NOT)
                check_follows(model, wish, task, true);
}

static bool is_named(const Shortfalls *shortfalls, const Task *task) {
        char words[32];

        FORMAT(words, "thread %d ", task->id);
        FOREACH(message, shortfalls->messages)
                if (strstr(*message, words))
                        return true;
        return false;
}

void oracle_check_revert(const Model *model, const Shortfalls *shortfalls, bool heard_all) {
        size_t n_named = 0;

        TASK_FOREACH(task, model) {
                bool named = is_named(shortfalls, task);

                if (!named && model_shown(model, task->real) != model_shown(model, task->shadow))
                        fail_for(model, task, "is not where it would be without numatune, and the revert is silent");
                if (named && heard_all && !task->murky)
                        fail_for(model, task, "is doubted without cause");
                n_named += named;
        }
        if (shortfalls->more || shortfalls->messages.n > n_named)
                fail("the revert falls short in something other than a thread");
}
