/* SPDX-License-Identifier: MIT */
#include "rules/rule.h"
#include "host/units.h"
#include "rules/options.h"
#include "rules/selector.h"

#define INTERVAL_MIN (100 * USEC_PER_MSEC)
#define RULE_BOTH (RULE_DEVICE | RULE_SERVICE)

typedef enum ValueType {
        TYPE_BOOLEAN,
        TYPE_CHOICE,
        TYPE_INTERVAL,
        TYPE_COUNT,
        TYPE_CPUS,
        TYPE_NODES,
        TYPE_ONE_NODE,
        TYPE_SELECTORS,
        TYPE_UNIT,
        TYPE_GLOB,
        TYPE_FORCE,
        TYPE_OPTIONS,
} ValueType;

static const struct {
        const char *name;
        unsigned kinds;
        ValueType type;
        const char *choices;
        MemoryPolicy policy;
} keys[N_KEYS] = {
        [KEY_MODE] = { "mode", RULE_DAEMON, TYPE_CHOICE, .choices = "act watch" },
        [KEY_INTERVAL] = { "interval", RULE_DAEMON, TYPE_INTERVAL },
        [KEY_BANNED_CPUS] = { "banned-cpus", RULE_DAEMON, TYPE_CPUS },
        [KEY_CPUNODEBIND] = { "cpunodebind", RULE_BOTH, TYPE_NODES },
        [KEY_PHYSCPUBIND] = { "physcpubind", RULE_BOTH, TYPE_CPUS },
        [KEY_SCOPE] = { "scope", RULE_BOTH, TYPE_CHOICE, .choices = "node socket" },
        [KEY_CORES] = { "cores", RULE_BOTH, TYPE_COUNT },
        [KEY_SMT] = { "smt", RULE_BOTH, TYPE_BOOLEAN },
        [KEY_EXCLUSIVE] = { "exclusive", RULE_BOTH, TYPE_BOOLEAN },
        [KEY_IGNORE] = { "ignore", RULE_BOTH, TYPE_BOOLEAN },
        [KEY_OPTIONAL] = { "optional", RULE_BOTH, TYPE_BOOLEAN },
        [KEY_NODE] = { "node", RULE_DEVICE, TYPE_ONE_NODE },
        [KEY_DRIFT] = { "drift", RULE_DEVICE, TYPE_CHOICE, .choices = "local keep correct" },
        [KEY_SPILL] = { "spill", RULE_DEVICE, TYPE_BOOLEAN },
        [KEY_XPS] = { "xps", RULE_DEVICE, TYPE_BOOLEAN },
        [KEY_RPS] = { "rps", RULE_DEVICE, TYPE_CHOICE, .choices = "no yes auto" },
        [KEY_UNIT] = { "unit", RULE_SERVICE, TYPE_UNIT },
        [KEY_PROCESS] = { "process", RULE_SERVICE, TYPE_GLOB },
        [KEY_CGROUP] = { "cgroup", RULE_SERVICE, TYPE_GLOB },
        [KEY_THREADS] = { "threads", RULE_SERVICE, TYPE_GLOB },
        [KEY_NEAR] = { "near", RULE_SERVICE, TYPE_SELECTORS },
        [KEY_NUMACTL] = { "numactl", RULE_SERVICE, TYPE_OPTIONS },
        [KEY_MEMBIND] = { "membind", RULE_SERVICE, TYPE_NODES, .policy = POLICY_BIND },
        [KEY_PREFERRED] = { "preferred", RULE_SERVICE, TYPE_ONE_NODE, .policy = POLICY_PREFERRED },
        [KEY_PREFERRED_MANY] = { "preferred-many", RULE_SERVICE, TYPE_NODES, .policy = POLICY_PREFERRED_MANY },
        [KEY_INTERLEAVE] = { "interleave", RULE_SERVICE, TYPE_NODES, .policy = POLICY_INTERLEAVE },
        [KEY_WEIGHTED_INTERLEAVE] = { "weighted-interleave", RULE_SERVICE, TYPE_NODES,
                                      .policy = POLICY_WEIGHTED_INTERLEAVE },
        [KEY_LOCALALLOC] = { "localalloc", RULE_SERVICE, TYPE_BOOLEAN, .policy = POLICY_LOCAL },
        [KEY_BALANCING] = { "balancing", RULE_SERVICE, TYPE_BOOLEAN },
        [KEY_ALL] = { "all", RULE_SERVICE, TYPE_BOOLEAN },
        [KEY_SPREAD] = { "spread", RULE_SERVICE, TYPE_CHOICE, .choices = "no core node" },
        [KEY_MOVE_MEMORY] = { "move-memory", RULE_SERVICE, TYPE_BOOLEAN },
        [KEY_FORCE] = { "force", RULE_SERVICE, TYPE_FORCE },
};

const char *key_to_string(Key key) {
        return keys[key].name;
}

bool key_is_flag(Key key) {
        return key == KEY_LOCALALLOC || key == KEY_BALANCING || key == KEY_ALL;
}

MemoryPolicy key_policy(Key key) {
        return key < N_KEYS ? keys[key].policy : POLICY_DEFAULT;
}

ListDomain key_domain(Key key, const Topology *topology) {
        return keys[key].type == TYPE_CPUS ? list_domain_cpus(topology)
                                           : list_domain_nodes(topology, keys[key].policy != POLICY_DEFAULT);
}

static char *fold_word(char *word) {
        for (char *p = word; *p; p++)
                *p = (char) (*p == '_' ? '-' : tolower((unsigned char) *p));
        return word;
}

Key key_find(const char *name) {
        char folded[64];

        fold_word(FORMAT(folded, "%s", startswith(name, "--") ?: name));
        if (streq(folded, "cpubind"))
                return KEY_CPUNODEBIND;
        for (Key key = 0; key < N_KEYS; key++)
                if (streq(folded, keys[key].name))
                        return key;
        return N_KEYS;
}

static int refuse_key(RuleKind kind, const char *name, Reason *why) {
        Key known = key_find(name), nearest = 0;
        unsigned best = UINT_MAX;
        char folded[64];

        if (known < N_KEYS)
                return reason_invalid(why, "this key belongs in a %s section",
                                      keys[known].kinds == RULE_BOTH     ? "[device] or [service]"
                                      : keys[known].kinds == RULE_DAEMON ? "[daemon]"
                                      : keys[known].kinds == RULE_DEVICE ? "[device]"
                                                                         : "[service]");

        fold_word(FORMAT(folded, "%s", startswith(name, "--") ?: name));
        for (Key key = 0; key < N_KEYS; key++) {
                unsigned distance = edit_distance(folded, keys[key].name);

                if (strlen(folded) > 2 && startswith(keys[key].name, folded))
                        distance = MIN(distance, 2U);
                if ((keys[key].kinds & kind) && distance < best) {
                        best = distance;
                        nearest = key;
                }
        }
        return reason_invalid(why, "unknown key; the nearest known one is '%s'", keys[nearest].name);
}

/* Whether setting one key takes back the other. */
static bool keys_clash(Key a, Key b) {
        if (keys[a].policy != POLICY_DEFAULT && keys[b].policy != POLICY_DEFAULT)
                return true;
        return a == b || (a == KEY_CPUNODEBIND && (b == KEY_PHYSCPUBIND || b == KEY_NEAR)) ||
               (b == KEY_CPUNODEBIND && (a == KEY_PHYSCPUBIND || a == KEY_NEAR));
}

static bool takes_back(Key key, const char *text, Key other) {
        return key == KEY_LOCALALLOC && streq(text, "no") ? key == other : keys_clash(key, other);
}

static bool has_word(const char *words, const char *word) {
        size_t length = strlen(word);

        for (const char *p = words; length > 0 && (p = strstr(p, word)); p++)
                if ((p == words || strchr(", \t", p[-1])) && strchr(", \t", p[length]))
                        return !strchr(word, ' ');
        return false;
}

int parse_interval(const char *text, usec_t *ret) {
        static const struct {
                const char *names;
                usec_t factor;
        } units[] = {
                { "ms msec", USEC_PER_MSEC },
                { "s sec second seconds", USEC_PER_SEC },
                { "m min minute minutes", USEC_PER_MINUTE },
                { "h hour", USEC_PER_HOUR },
        };
        char unit[16], *end;
        double value = strtod(text, &end);

        if (!is_digit(text[0]) || (size_t) (end - text) != strspn(text, DIGITS "."))
                return -EINVAL;
        end += strspn(end, " \t");
        fold_word(FORMAT(unit, "%s", *end ? end : "s"));
        FOREACH_ARRAY(candidate, units) {
                double usec = value * (double) candidate->factor;

                if (has_word(candidate->names, unit) && usec >= INTERVAL_MIN && usec <= USEC_PER_HOUR) {
                        *ret = (usec_t) usec;
                        return 0;
                }
        }
        return -EINVAL;
}

static int check_list(const RuleWriter *writer, Key key, const char *text, Reason *why) {
        ListDomain domain = key_domain(key, writer->topology);
        bool may_be_empty = key == KEY_BANNED_CPUS || memory_policy_interleaves(keys[key].policy);
        List list;
        int n, r = list_parse(text, &domain, &list, why);

        if (r < 0)
                return r;
        if (list.selector)
                return key == KEY_NODE ? reason_invalid(why, "expected the number of one node") : 0;
        n = set_count(list_evaluate(&list, &domain, (Set){}));
        if (keys[key].type == TYPE_ONE_NODE && n != 1)
                return reason_invalid(why, "expected exactly one node");
        return n > 0 || may_be_empty ? 0
                                     : reason_invalid(why, "expected at least one %s", domain.nodes ? "node" : "CPU");
}

static int check_force(char **text, Reason *why) {
        _cleanup_free_ char *copy = strdup(fold_word(*text));

        if (!copy)
                return -ENOMEM;
        if (parse_boolean(copy) == 0)
                return replace_string(text, "");
        WORD_FOREACH(word, copy, ", \t")
                if (!has_word("all " FORCE_NAMES, word))
                        return reason_invalid(why, "expected all, or some of: " FORCE_NAMES);
        return 0;
}

static int check_unit(char **text, Reason *why) {
        static const char *const suffixes[] = { ".service", ".slice", ".scope", ".socket", ".mount", "*" };
        char *completed;

        if (isempty(*text) || strpbrk(*text, "/,;\"'" WHITESPACE) || strlen(*text) > NAME_MAX)
                return reason_invalid(why, "expected one unit's name or a glob, such as nginx.service");
        FOREACH_ARRAY(suffix, suffixes)
                if (endswith(*text, *suffix))
                        return 0;
        if (asprintf(&completed, "%s.service", *text) < 0)
                return -ENOMEM;
        free(*text);
        *text = completed;
        return 0;
}

/* Checks the value, and may rewrite it to its usual spelling. */
static int check_value(const RuleWriter *writer, Key key, char **text, Reason *why) {
        _cleanup_free_ char *sample = NULL;
        int truth = parse_boolean(*text);
        uint64_t number;

        /* What an instance's name makes of the value is only known later; try it with a likely one. */
        bool templated = writer->rule->kind == RULE_SERVICE && strstr(*text, "%i");
        if (templated && !(sample = text_replace(*text, "%i", "0")))
                return -ENOMEM;

        switch (keys[key].type) {
        case TYPE_BOOLEAN:
                return truth < 0 ? reason_invalid(why, "expected yes or no")
                                 : replace_string(text, truth ? "yes" : "no");
        case TYPE_CHOICE:
                if (truth >= 0 && has_word(keys[key].choices, truth ? "yes" : "no"))
                        return replace_string(text, truth ? "yes" : "no");
                return has_word(keys[key].choices, fold_word(*text))
                               ? 0
                               : reason_invalid(why, "expected one of: %s", keys[key].choices);
        case TYPE_INTERVAL:
                return parse_interval(*text, &number) < 0
                               ? reason_invalid(why, "expected a time from 100ms to 1h, such as 10s")
                               : 0;
        case TYPE_COUNT:
                return parse_unsigned(*text, SET_SIZE, &number) < 0 || number == 0
                               ? reason_invalid(why, "expected a number from 1 to %d", SET_SIZE)
                               : 0;
        case TYPE_CPUS:
        case TYPE_NODES:
        case TYPE_ONE_NODE:
                return templated ? 0 : check_list(writer, key, *text, why);
        case TYPE_SELECTORS:
                return templated && (strstr(*text, "pci:") || strstr(*text, "ip:"))
                               ? 0
                               : selectors_check(sample ?: *text, why);
        case TYPE_UNIT:
                return check_unit(text, why);
        case TYPE_GLOB:
                if (key == KEY_PROCESS && (*text)[0] == '/')
                        return reason_invalid(why, "expected the process's name, not its path: %s",
                                              last_component(*text));
                return isempty(*text) ? reason_invalid(why, "expected a name or a glob") : 0;
        case TYPE_FORCE:
                return check_force(text, why);
        default:
                return 0;
        }
}

static int repeat_last_nodes(const RuleWriter *writer, char **text, Reason *why) {
        const char *last = writer->last_nodes ? rule_text(writer->rule, writer->last_nodes) : NULL;
        char *repeated;

        if (!last)
                return reason_invalid(why, "expected a list of nodes earlier in the section, for 'same' to repeat");
        if (asprintf(&repeated, "%s%s", writer->last_nodes == KEY_NEAR && !selector_has_prefix(last) ? "netdev:" : "",
                     last) < 0)
                return -ENOMEM;
        free(*text);
        *text = repeated;
        return 0;
}

static void value_free(Value *value) {
        if (value)
                free(value->text);
        free(value);
}

int rule_assign(RuleWriter *writer, const char *name, const char *typed, Reason *why) {
        _cleanup_free_ char *text = NULL;
        Key key = key_find(name);
        Rule *rule = writer->rule;
        Value *value;
        int r;

        if (key == N_KEYS || !(keys[key].kinds & rule->kind))
                return refuse_key(rule->kind, name, why);
        if (isempty(typed) && key_is_flag(key))
                typed = "yes";
        if (!typed)
                return reason_invalid(why, "expected %s = VALUE", keys[key].name);
        if (key == KEY_NUMACTL)
                return options_parse_line(writer, typed, why);

        text = strdup(typed);
        if (!text)
                return -ENOMEM;
        bool names_nodes = keys[key].type == TYPE_NODES || keys[key].type == TYPE_ONE_NODE;
        r = names_nodes && streq(text, "same") ? repeat_last_nodes(writer, &text, why) : 0;
        if (r >= 0)
                r = check_value(writer, key, &text, why);
        if (r < 0)
                return r;

        if (keys[key].policy != POLICY_DEFAULT && !streq(text, "no")) {
                if (writer->policy_key)
                        return reason_invalid(why, "expected one memory policy, but %s is already given",
                                              writer->policy_key);
                writer->policy_key = keys[key].name;
        }
        if (names_nodes || key == KEY_NEAR)
                writer->last_nodes = key;

        value = malloc(sizeof(Value));
        if (!value)
                return -ENOMEM;
        *value = (Value){ TAKE_PTR(text), rule, writer->file, writer->line };
        for (Key other = 0; other < N_KEYS; other++)
                if (takes_back(key, value->text, other))
                        value_free(TAKE_PTR(rule->values[other]));
        rule->values[key] = value;
        return 0;
}

int rule_finish(Rule *rule, Reason *why) {
        RuleWriter writer = { .rule = rule, .file = rule->file, .line = rule->line };
        char pid[64];

        if (rule->pid > 0)
                return replace_string(&rule->lineage, FORMAT(pid, "/%d@%ju", rule->pid, (uintmax_t) rule->pid_start));
        if (rule->values[KEY_PROCESS])
                return replace_string(&rule->lineage, rule_text(rule, KEY_PROCESS));
        if (rule->values[KEY_UNIT] || rule->values[KEY_CGROUP])
                return 0;
        return rule_assign(&writer, "unit", rule->name, why);
}

Rule *rule_new(RuleKind kind, const char *name, const char *file, unsigned line) {
        _cleanup_free_ Rule *rule = malloc(sizeof(Rule));

        if (!rule)
                return NULL;
        *rule = (Rule){ .kind = kind, .name = strdup(name), .file = file, .line = line };
        return rule->name ? TAKE_PTR(rule) : NULL;
}

void rule_free(Rule *rule) {
        if (!rule)
                return;
        FOREACH_ARRAY(value, rule->values)
                value_free(*value);
        free(rule->name);
        free(rule->lineage);
        free(rule);
}

char *format_origin(const char *file, unsigned line, char *buffer, size_t size) {
        return line > 0 ? text_format(buffer, size, "%s:%u", file, line) : text_format(buffer, size, "%s", file);
}

void settings_merge(Settings *settings, const Rule *rule) {
        for (Key key = 0; key < N_KEYS; key++) {
                if (!rule->values[key])
                        continue;
                for (Key other = 0; other < N_KEYS; other++)
                        if (takes_back(key, rule->values[key]->text, other))
                                settings->values[other] = NULL;
                settings->values[key] = rule->values[key];
        }
        settings->rule = rule;
}

const char *settings_text(const Settings *settings, Key key) {
        return settings->values[key] ? settings->values[key]->text : NULL;
}

bool settings_is(const Settings *settings, Key key, const char *word) {
        return streq_ptr(settings_text(settings, key), word);
}

int settings_number(const Settings *settings, Key key, int fallback) {
        return settings->values[key] ? (int) strtol(settings_text(settings, key), NULL, 10) : fallback;
}

bool settings_force(const Settings *settings, const char *refusal) {
        const char *names = settings_text(settings, KEY_FORCE);

        return names && (has_word(names, refusal) || has_word(names, "all"));
}

Key settings_policy_key(const Settings *settings) {
        for (Key key = 0; key < N_KEYS; key++)
                if (keys[key].policy != POLICY_DEFAULT && settings->values[key] && !settings_is(settings, key, "no"))
                        return key;
        return N_KEYS;
}
