/* SPDX-License-Identifier: MIT */
#include "test.h"

typedef struct Case {
        const char *text, *result; /* NULL for a refusal */
} Case;

static void check(IdKind kind, const char *existing, const Case *cases, size_t n) {
        const IdSpace space = { fixture_set(existing), fixture_set(existing) };
        const IdSpaces spaces = { space, space, space };

        for (const Case *c = cases; c < cases + n; c++) {
                _cleanup_(id_list_unrefp) IdList *list = NULL;
                char got[SET_TEXT_MAX + 64], wanted[128];
                Reason why;
                Set ids = {};

                if (id_list_parse(c->text, kind, &spaces, &list, &why) >= 0)
                        assert_int_equal(id_list_evaluate(list, &spaces, (Set){}, &ids, &why), 0);
                FORMAT(got, "%s: %s", c->text, list ? SET_LIST(ids) : "refused");
                assert_string_equal(got, FORMAT(wanted, "%s: %s", c->text, c->result ?: "refused"));
        }
}

static void test_nodes(void **state) {
        static const Case cases[] = {
                { "2", "2" },
                { "0,2-3", "0,2-3" },
                { "1,1", "1" },
                { "all", "0-3" },
                { "0,all", "0-3" },
                { "all,0" },
                { "ALL" },
                { "!1", "0,2-3" },
                { "!0-1,3", "2" },
                { "!all", "" },
                { "", "" },
                { "!" },
                { "0,!1" },
                { "+!0" },
                { "+1", "1" },
                { "!+0", "1-3" },
                { "3-1" },
                { "4" },
                { "0-4" },
                { "-1" },
                { "1-" },
                { "1-2-3" },
                { "0-3:2" },
                { "1," },
                { ",1" },
                { "0,,1" },
                { "0, 2", "0,2" },
                { "0- 2", "0-2" },
                { "0 ,2", "0,2" },
                { "0 2", "0,2" },
                { "2 ", "2" },
                { "0x3", "3" },
                { "!same" },
                { "0,netdev:eth0", "0" },
                { "netdev:eth0,1" },
                { "eth0" },
        };

        check(ID_NODES, "0-3", cases, ELEMENTSOF(cases));
}

static void test_cpus(void **state) {
        static const Case cases[] = {
                { "0-3,8", "0-3,8" },       { "!0-3", "4-15" }, { "010" },  { "08" },   { "07", "7" },
                { "0xa-0xc", "10-12" },     { "16" },           { "0xff" }, { "same" }, { "netdev:eth0" },
                { "99999999999999999999" },
        };

        check(ID_CPUS, "0-15", cases, ELEMENTSOF(cases));
}

static void test_sparse_ids(void **state) {
        static const Case cases[] = {
                { "all", "4-7,12-15" }, { "4-15", "4-7,12-15" }, { "0-7" }, { "+3-4", "7,12" },
                { "+0,5", "4,13" },     { "4,+5", "4-5" },       { "+8" },  { "!4", "5-7,12-15" },
        };

        check(ID_CPUS, "4-7,12-15", cases, ELEMENTSOF(cases));
}

static void test_kernel_lists(void **state) {
        Set set;

        assert_int_equal(kernel_list_parse("4-N", 7, &set), 0);
        assert_set(set, "4-7");
        assert_int_equal(kernel_list_parse("0-11:2/4, 20", 31, &set), 0);
        assert_set(set, "0-1,4-5,8-9,20");
        assert_int_equal(kernel_list_parse("-", 7, &set), -EINVAL);
        assert_int_equal(kernel_list_parse("0xff", 7, &set), -EINVAL);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_nodes),
                cmocka_unit_test(test_cpus),
                cmocka_unit_test(test_sparse_ids),
                cmocka_unit_test(test_kernel_lists),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
