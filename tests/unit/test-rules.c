/* SPDX-License-Identifier: MIT */
#include "test.h"

static IdSpaces spaces_with_cpus(const char *cpus) {
        const IdSpace nodes = { fixture_set("0-3"), fixture_set("0-3") };

        return (IdSpaces){ { fixture_set(cpus), fixture_set("0-15") }, nodes, nodes };
}

static RuleSet compile(const char *text) {
        _cleanup_free_ char *copy = strdup(text);
        IdSpaces spaces = spaces_with_cpus("0-15");
        RuleSet set;

        assert_non_null(copy);
        assert_int_equal(rule_set_from_text("test.conf", copy, &spaces, &set), 0);
        return set;
}

/* The rules are gone by the time that the caller sees what they came to. */
static Settings merge_services(const char *text) {
        _cleanup_(rule_set_done) RuleSet set = compile(text);
        Settings settings = {};

        assert_int_equal(set.mistakes.n, 0);
        FOREACH(rule, set.services)
                settings_merge(&settings, *rule);
        return settings;
}

/* The list's members, or the code of the reason why it has none. */
static void assert_list(const Settings *settings, Key key, const char *instance, const char *cpus, const char *wanted) {
        _cleanup_(id_list_unrefp) IdList *list = NULL;
        IdSpaces spaces = spaces_with_cpus(cpus);
        Reason why;
        Set ids;

        if (settings_get_list(settings, key, instance, &spaces, &list, &why) == LIST_READY &&
            id_list_evaluate(list, &spaces, (Set){}, &ids, &why) >= 0)
                assert_set(ids, wanted);
        else
                assert_string_equal(why.code, wanted);
}

static void test_intervals(void **state) {
        static const struct {
                const char *text;
                usec_t usec; /* 0 for a mistake */
        } cases[] = {
                { "1.5 S", 1500000 },
                { "2min", 120000000 },
                { "7", 7000000 },
                { "100ms", 100000 },
                { "99ms" },
                { "0" },
                { "1e3" },
                { "10 parsecs" },
                { "61m" },
        };
        char text[64];

        FOREACH_ARRAY(c, cases) {
                _cleanup_(rule_set_done) RuleSet set = compile(FORMAT(text, "[daemon]\ninterval = %s", c->text));

                assert_int_equal(set.interval, c->usec);
                assert_int_equal(set.mistakes.n, c->usec == 0);
        }
}

static void test_a_device_rule_is_typed(void **state) {
        _cleanup_(rule_set_done) RuleSet set = compile("[device eth0, PCI: 3B:0.1 irq:24]\nscope = Socket\ncores = 2\n"
                                                       "smt = off\ndrift = keep\nspill = 0\nrps = true\n[device e]");
        const Rule *rule = set.devices.items[0];
        const Settings *given = &rule->settings, *defaults = &set.devices.items[1]->settings;

        assert_true(given->scope == SCOPE_SOCKET && given->cores == 2 && given->no_smt && given->no_spill);
        assert_true(given->drift == DRIFT_KEEP && given->rps == RPS_YES);
        assert_memory_equal(defaults, &(Settings){}, offsetof(Settings, sources));
        assert_int_equal(rule_selector_kinds(rule), SELECTOR_NETDEV | SELECTOR_PCI | SELECTOR_IRQ);
        assert_string_equal(rule->devices.each.items[1].argument, "0000:3b:00.1");
        assert_int_equal(rule->devices.each.items[2].irq, 24);
}

static void test_merged_settings_outlive_their_rules(void **state) {
        _cleanup_(settings_done) Settings copy = {};
        Settings settings = merge_services("[service a]\nnear = eth0\nmembind = 1\nforce = pinned\nspread = core\n"
                                           "[service b]\ncpunodebind = 2\ninterleave = all\nforce = cpuset, cpu_load");

        settings_copy(&copy, &settings);
        settings_done(&settings);
        assert_true(copy.policy == POLICY_INTERLEAVE && copy.spread == SPREAD_CORE);
        assert_int_equal(copy.force, GUARD_CPUSET | GUARD_CPU_LOAD);
        assert_false(settings_has(&copy, KEY_NEAR) || settings_has(&copy, KEY_MEMBIND));
        assert_string_equal(settings_rule(&copy)->name, "b");
        assert_string_equal(settings_source(&copy, KEY_SPREAD)->name, "a");
        assert_string_equal(ORIGIN(settings_origin(&copy, KEY_SPREAD)), "test.conf:5");
        assert_list(&copy, KEY_INTERLEAVE, NULL, "0-15", "0-3");
}

static void test_no_localalloc_leaves_another_policy(void **state) {
        _cleanup_(settings_done) Settings settings =
                merge_services("[service a]\nmembind = 1\n[service b]\nlocalalloc = no");

        assert_int_equal(settings.policy, POLICY_BIND);
}

static void test_each_guard_is_forced_by_its_name(void **state) {
        char text[64];

        for (Guard guard = 1; guard < GUARD_ALL; guard <<= 1) {
                _cleanup_(settings_done) Settings settings =
                        merge_services(FORMAT(text, "[service a]\nforce = %s", guard_name(guard)));

                assert_int_equal(settings.force, guard);
        }
        assert_string_equal(guard_name(GUARD_MEMORY_STUCK), "memory-stuck");
}

static void test_a_list_follows_the_cpus_that_exist(void **state) {
        _cleanup_(settings_done) Settings settings = merge_services("[service a]\nphyscpubind = !+1-2");

        assert_list(&settings, KEY_PHYSCPUBIND, NULL, "0-7", "0,3-7");
        assert_list(&settings, KEY_PHYSCPUBIND, NULL, "4,8,12,13", "4,13");
        assert_list(&settings, KEY_PHYSCPUBIND, NULL, "4-5", "invalid");
}

static void test_a_template_is_compiled_for_each_instance(void **state) {
        _cleanup_(settings_done) Settings settings = merge_services("[service a@]\ncpunodebind = 0,%i");

        assert_list(&settings, KEY_CPUNODEBIND, "2", "0-15", "0,2");
        assert_list(&settings, KEY_CPUNODEBIND, "3", "0-15", "0,3");
        assert_list(&settings, KEY_CPUNODEBIND, "9", "0-15", "bad-value");
        assert_list(&settings, KEY_CPUNODEBIND, NULL, "0-15", "no-instance");
}

static void test_only_selectors_count_as_selectors(void **state) {
        static const struct {
                const char *key;
                SelectorKinds kinds;
        } cases[] = {
                { "process = gossip:d" },
                { "cpunodebind = %i" },
                { "near = file:/srv/zip:1", SELECTOR_FILE },
                { "near = eth%i IP:10.0.0.%i", SELECTOR_NETDEV | SELECTOR_IP },
                { "membind = !0,ip:10.0.0.%i", SELECTOR_IP },
                { "cpunodebind = pci:3b:*,driver:ice", SELECTOR_PCI | SELECTOR_DRIVER },
        };
        char text[64];

        FOREACH_ARRAY(c, cases) {
                _cleanup_(settings_done) Settings settings = merge_services(FORMAT(text, "[service a]\n%s", c->key));

                assert_int_equal(settings_selector_kinds(&settings), c->kinds);
        }
}

/* The lengths lie on both sides of the end of inih's buffer. */
static void test_a_value_is_kept_whole(void **state) {
        static const char *const endings[] = { "y", "   y", " ; y", ";1", " = y:z" };
        char value[512], text[600];

        FOREACH_ARRAY(ending, endings)
                for (int length = 1; length < 260; length++) {
                        FORMAT(value, "%0*d%s", length, 0, *ending);
                        _cleanup_(rule_set_done) RuleSet set =
                                compile(FORMAT(text, "[service a]\nthreads = \"%s\" ; note\ncores = 1", value));

                        assert_int_equal(set.mistakes.n, 0);
                        assert_string_equal(set.services.items[0]->match.threads, value);
                        assert_int_equal(settings_origin(&set.services.items[0]->settings, KEY_CORES)->line, 3);
                }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_intervals),
                cmocka_unit_test(test_a_device_rule_is_typed),
                cmocka_unit_test(test_merged_settings_outlive_their_rules),
                cmocka_unit_test(test_no_localalloc_leaves_another_policy),
                cmocka_unit_test(test_each_guard_is_forced_by_its_name),
                cmocka_unit_test(test_a_list_follows_the_cpus_that_exist),
                cmocka_unit_test(test_a_template_is_compiled_for_each_instance),
                cmocka_unit_test(test_only_selectors_count_as_selectors),
                cmocka_unit_test(test_a_value_is_kept_whole),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
