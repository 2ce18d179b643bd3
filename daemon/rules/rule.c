/* SPDX-License-Identifier: MIT */
#include "rules/rule.h"
#include "rules/limits.h"
#include "rules/options.h"

Rule *rule_ref(const Rule *rule) {
        Rule *counted = (Rule *) rule;

        if (counted)
                counted->n_refs++;
        return counted;
}

Rule *rule_unref(const Rule *rule) {
        Rule *counted = (Rule *) rule;

        assert(!counted || counted->n_refs > 0);
        if (!counted || --counted->n_refs > 0)
                return NULL;
        FOREACH_ARRAY(value, counted->values)
                value_free(*value);
        selectors_done(&counted->devices);
        strings_done(&counted->files);
        free(counted->name);
        free(counted->lineage);
        free(counted);
        return NULL;
}

SelectorKinds rule_selector_kinds(const Rule *rule) {
        return rule->devices.kinds | settings_selector_kinds(&rule->settings);
}

static int check_registration_size(const char *name, const Strings *options, Reason *why) {
        size_t size = 0;

        FOREACH(option, *options)
                size += strlen(*option);
        if (strlen(name) > RULE_NAME_MAX || size > RULE_LINE_MAX)
                return reason_invalid(why, "the name or the options are longer than the limits of %d and %d bytes",
                                      RULE_NAME_MAX, RULE_LINE_MAX);
        return 0;
}

int rule_from_options(const char *name, pid_t pid, uint64_t start, const Strings *options, const IdSpaces *spaces,
                      Rule **ret, Reason *why) {
        static const char expected[] = "expected an option, such as --near=eth0 or -N 1";
        const RuleOrigin origin = { .file = "registered" };
        _cleanup_(rule_unrefp) Rule *rule = NULL;
        int r;

        r = check_registration_size(name, options, why);
        if (r < 0)
                return r;
        if (options->n == 0)
                return reason_invalid(why, "%s", expected);

        r = rule_new(RULE_SERVICE, name, &origin, &rule, why);
        if (r < 0)
                return r;
        rule->registered = true;
        rule->match.pid = pid;
        rule->match.pid_start = start;

        r = options_parse(&(RuleBuilder){ rule, spaces, origin }, options->items, options->n, why);
        if (r < 0)
                return r;
        if ((size_t) r < options->n)
                return reason_invalid(why, "%.60s: %s", options->items[r], expected);
        r = rule_finish(rule, why);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(rule);
        return 0;
}
