/* SPDX-License-Identifier: MIT */
#include "apply/history.h"

/* A message stops naming rules when it is this long, and counts the rest. */
#define NAMING_ENDS_AT 700
#define KEYS_TEXT_MAX 240

typedef enum RuleChange {
        RULE_ADDED,
        RULE_CHANGED,
        RULE_REMOVED,
        N_RULE_CHANGES,
} RuleChange;

typedef struct Reload {
        char texts[N_RULE_CHANGES][PLACEMENT_MESSAGE_MAX];
        unsigned n_unnamed[N_RULE_CHANGES];
        char names[PLACEMENT_LIST_MAX];
        bool reordered;
} Reload;

static void rules_done(RuleList *rules) {
        FOREACH(rule, *rules)
                rule_unref(*rule);
        vector_done(rules);
}

void known_rules_done(KnownRules *known) {
        rules_done(&known->files);
        FOREACH(registration, known->registrations)
                rule_unref(registration->rule);
        vector_done(&known->registrations);
}

static int list_rules(const RuleSet *set, RuleList *ret) {
        RuleList rules = {};
        int r = set->daemon ? vector_append(&rules, set->daemon) : 0;

        FOREACH(rule, set->devices)
                r = r < 0 ? r : vector_append(&rules, *rule);
        FOREACH(rule, set->services)
                r = r < 0 ? r : vector_append(&rules, *rule);
        if (r < 0) {
                vector_done(&rules);
                return r;
        }

        FOREACH(rule, rules)
                rule_ref(*rule);
        *ret = rules;
        return 0;
}

/* NULL also for the unit that goes without saying. */
static const char *key_text(const Rule *rule, Key key) {
        const char *text = rule ? settings_text(&rule->settings, key) : NULL;
        const char *rest = text && key == KEY_UNIT ? startswith(text, rule->name) : NULL;

        return streq_ptr(rest, "") || streq_ptr(rest, ".service") ? NULL : text;
}

/* Either rule may be NULL. The text is empty if their keys are the same. */
static char *describe_keys(const Rule *before, const Rule *after, char buffer[static KEYS_TEXT_MAX]) {
        buffer[0] = '\0';
        for (Key key = 0; key < N_KEYS; key++) {
                const char *old = key_text(before, key), *new = key_text(after, key);
                const char *gap = buffer[0] ? ", " : "", *name = key_to_string(key);

                if (streq_ptr(old, new))
                        continue;
                if (old && new)
                        text_append(buffer, KEYS_TEXT_MAX, "%s%s from %.60s to %.60s", gap, name, old, new);
                else if (new || !after)
                        text_append(buffer, KEYS_TEXT_MAX, "%s%s = %.60s", gap, name, new ?: old);
                else
                        text_append(buffer, KEYS_TEXT_MAX, "%sno longer %s = %.60s", gap, name, old);
        }
        return buffer;
}

#define DESCRIBE_KEYS(before, after) describe_keys((before), (after), (char[KEYS_TEXT_MAX]){})

static void add_change(Reload *reload, RuleChange change, const Rule *rule, const char *keys) {
        char *text = reload->texts[change];
        size_t length = 0;

        if (rule->kind != RULE_DAEMON)
                names_add(reload->names, sizeof(reload->names), rule->name);
        if (rule->kind == RULE_SERVICE)
                names_add(reload->names, sizeof(reload->names), rule->match.unit);

        FOREACH_ARRAY(other, reload->texts)
                length += strlen(*other);
        if (length >= NAMING_ENDS_AT) {
                reload->n_unnamed[change]++;
                return;
        }

        text_append(text, PLACEMENT_MESSAGE_MAX, "%s", text[0] ? ", " : "");
        if (rule->kind == RULE_DAEMON)
                text_append(text, PLACEMENT_MESSAGE_MAX, "[daemon]");
        else
                text_append(text, PLACEMENT_MESSAGE_MAX, "[%s %.100s]",
                            rule->kind == RULE_DEVICE ? "device" : "service", rule->name);
        if (keys[0])
                text_append(text, PLACEMENT_MESSAGE_MAX, " (%s)", keys);
}

/* Several [device] sections may have one name, and are then paired in their order. Takes the rule out of the list. */
static Rule *take_namesake(RuleList *rules, const Rule *rule, size_t *ret_index) {
        FOREACH(slot, *rules)
                if (*slot && (*slot)->kind == rule->kind && streq_ptr((*slot)->name, rule->name)) {
                        *ret_index = slot - rules->items;
                        return TAKE_PTR(*slot);
                }
        return NULL;
}

static void compare_rules(RuleList *before, const RuleList *after, Reload *reload) {
        size_t index = 0, last_index = 0;

        FOREACH(rule, *after) {
                _cleanup_(rule_unrefp) Rule *old = take_namesake(before, *rule, &index);
                const char *keys = DESCRIBE_KEYS(old, *rule);

                if (!old || keys[0])
                        add_change(reload, old ? RULE_CHANGED : RULE_ADDED, *rule, keys);
                if (old)
                        reload->reordered |= index < TAKE(last_index, index);
        }
        FOREACH(rule, *before)
                if (*rule)
                        add_change(reload, RULE_REMOVED, *rule, DESCRIBE_KEYS(*rule, NULL));
}

int history_note_reload(History *history, const Inputs *inputs) {
        static const char *const verbs[N_RULE_CHANGES] = { "added", "changed", "removed" };
        _cleanup_(rules_done) RuleList rules = {};
        char changes[PLACEMENT_MESSAGE_MAX] = "";
        Reload reload = {};
        int r = list_rules(&inputs->rules, &rules);

        if (r < 0)
                return r;
        compare_rules(&history->known_rules.files, &rules, &reload);
        SWAP(history->known_rules.files, rules);

        for (RuleChange change = 0; change < N_RULE_CHANGES; change++) {
                const char *text = reload.texts[change];
                unsigned n = reload.n_unnamed[change];

                if (text[0] || n > 0)
                        APPEND(changes, "%s%s %s", changes[0] ? "; " : "", verbs[change], text);
                if (n > 0)
                        APPEND(changes, text[0] ? " and %u more rule%s" : "%u rule%s", n, plural(n));
        }
        if (reload.reordered)
                APPEND(changes, "%schanged their order", changes[0] ? "; " : "");

        history_note(&(Placement){ .action = ACTION_RELOAD, .cause = CAUSE_RULES, .names = reload.names },
                     "Reloaded the rules: %s.", changes[0] ? changes : "nothing has changed");
        return 0;
}

static int note_registration(History *history, const Inputs *inputs, const KnownRegistration *known, Action action,
                             Cause cause, const char *message) {
        usec_t time = kernel_now(inputs->host.kernel);
        const Rule *rule = known->rule;
        Routine routine = { .job.pid = rule->match.pid };
        char names[32];

        if (rule->match.pid > 0 && (cause == CAUSE_REGISTER || cause == CAUSE_PROCESS) &&
            time < known->since + SHORT_JOB_MAX)
                routine.stream = REGISTERED_PROCESSES;
        return history_add_routine(
                history,
                &(Placement){
                        .kind = SUBJECT_SERVICE,
                        .subject = rule->name,
                        .rule = rule->name,
                        .units = rule->match.unit && !is_glob(rule->match.unit) ? rule->match.unit : NULL,
                        .names = rule->match.pid > 0 ? FORMAT(names, "pid:%d", rule->match.pid) : NULL,
                        .action = action,
                        .cause = cause,
                        .message = message,
                },
                NULL, &routine, time);
}

static int note_new(History *history, const Inputs *inputs, const KnownRegistration *known, const Rule *replaced,
                    Cause cause) {
        const char *keys = DESCRIBE_KEYS(replaced, known->rule);
        char message[PLACEMENT_MESSAGE_MAX] = "registered";
        pid_t pid = known->rule->match.pid;
        ProcessStat process;

        /* `run` registers itself before it becomes the command. */
        if (pid > 0 && process_read(inputs->host.kernel, pid, &process) == FACT_FOUND &&
            !streq(process.name, "numatunectl"))
                APPEND(message, " %s", process.name);
        APPEND(message, "%s%s%s%s%s.", replaced ? " again" : "", cause == CAUSE_TRIAL ? " for a trial" : "",
               keys[0] ? " (" : "", keys, keys[0] ? ")" : "");
        return note_registration(history, inputs, known, ACTION_REGISTER, cause, message);
}

static int note_gone(History *history, const Inputs *inputs, const KnownRegistration *known, Cause cause) {
        return note_registration(history, inputs, known, ACTION_UNREGISTER, cause,
                                 cause == CAUSE_TRIAL     ? "the trial's registration was dropped."
                                 : cause != CAUSE_PROCESS ? "its registration was dropped."
                                                          : "its registration ended with its last process.");
}

static bool is_up_to_date(const KnownRules *known, const Undo *undo) {
        if (known->registrations.n != undo->registrations.n)
                return false;
        for (size_t i = 0; i < undo->registrations.n; i++)
                if (known->registrations.items[i].rule != undo->registrations.items[i].rule)
                        return false;
        return true;
}

/* Registrations keep their order, so the search starts behind the last find. */
static KnownRegistration take_registration(KnownRules *known, const Rule *rule, size_t *position) {
        for (size_t i = 0; i < known->registrations.n; i++) {
                KnownRegistration *slot = &known->registrations.items[(*position + i) % known->registrations.n];

                if (slot->rule && streq(slot->rule->name, rule->name)) {
                        *position += i + 1;
                        return TAKE_STRUCT(*slot);
                }
        }
        return (KnownRegistration){};
}

int history_follow_registrations(History *history, const Inputs *inputs, Cause cause) {
        _cleanup_(known_rules_done) KnownRules before = {};
        KnownRules *known = &history->known_rules;
        size_t n = inputs->undo.registrations.n, position = 0;
        KnownRegistration *items;
        int r, error = 0;

        r = known->started ? 0 : list_rules(&inputs->rules, &known->files);
        if (r < 0)
                return r;
        known->started = true;
        if (is_up_to_date(known, &inputs->undo))
                return 0;

        items = calloc(n + 1, sizeof(KnownRegistration));
        if (!items)
                return -ENOMEM;
        before.registrations = known->registrations;
        known->registrations = (typeof(known->registrations)){ items, n, n + 1 };

        for (size_t i = 0; i < n; i++) {
                const Rule *rule = inputs->undo.registrations.items[i].rule;
                KnownRegistration old;

                assert(rule);
                old = take_registration(&before, rule, &position);
                /* One that no command has made comes from the state file, and an earlier daemon has told of it. */
                items[i] = (KnownRegistration){ rule_ref(rule), old.since };
                if (cause != CAUSE_PROCESS && (!old.rule || (old.rule != rule && DESCRIBE_KEYS(old.rule, rule)[0]))) {
                        items[i].since = kernel_now(inputs->host.kernel);
                        r = note_new(history, inputs, &items[i], old.rule, cause);
                        error = MIN(error, r);
                }
                rule_unref(old.rule);
        }
        FOREACH(gone, before.registrations) {
                r = gone->rule ? note_gone(history, inputs, gone, cause) : 0;
                error = MIN(error, r);
        }
        return error;
}
