/* SPDX-License-Identifier: MIT */
#include "rules/list.h"
#include "rules/selector.h"

#define BLANKS " \t"

ListDomain list_domain_cpus(const Topology *topology) {
        return (ListDomain){ .allowed = topology->present, .valid = topology->possible };
}

ListDomain list_domain_nodes(const Topology *topology, bool with_memory) {
        return (ListDomain){ .nodes = true,
                             .allowed = with_memory ? topology->memory_nodes : topology->node_ids,
                             .valid = topology->possible_nodes };
}

static int expected(const ListDomain *domain, Reason *why) {
        return reason_invalid(why, "expected a list of %s",
                              domain->nodes ? "nodes such as 0, 0-1,3, !1, all or netdev:eth0"
                                            : "CPUs such as 0-3,8, !0 or all");
}

static int parse_member(const char **p, const ListDomain *domain, bool relative, Reason *why) {
        const char *noun = domain->nodes ? "node" : "CPU", *start = *p + (**p == '+');
        bool hex = start[0] == '0' && (start[1] == 'x' || start[1] == 'X');
        unsigned long value;
        char *end;

        if (!is_digit(*start))
                return expected(domain, why);
        value = strtoul(start, &end, hex ? 16 : 10);
        if (!hex && start[0] == '0' && value > 7)
                return reason_invalid(why, "numactl reads a leading zero as octal; expected %lu without it", value);
        *p = end;

        if (relative) {
                int id = value < SET_SIZE ? set_nth(&domain->allowed, (int) value) : -1;

                return id >= 0 ? id
                               : reason_invalid(why, "expected an index below %d, the number of %ss",
                                                set_count(domain->allowed), noun);
        }
        if (value >= SET_SIZE || !set_has(&domain->valid, (int) value))
                return reason_invalid(why, "there is no %s %lu%s; expected %ss among %.100s", noun, value,
                                      hex ? " (a list is not a mask)" : "", noun, SET_LIST(domain->valid));
        return (int) value;
}

static int parse_range(const char **p, const ListDomain *domain, bool relative, Set *members, Reason *why) {
        int first = parse_member(p, domain, relative, why), last = first;
        const char *dash = *p + strspn(*p, BLANKS);

        if (first >= 0 && *dash == '-') {
                *p = dash + 1 + strspn(dash + 1, BLANKS);
                last = parse_member(p, domain, relative, why);
        }
        if (last < 0)
                return last;
        if (last < first)
                return reason_invalid(why, "the range runs backwards; expected %d-%d", last, first);
        for (int id = first; id <= last; id++)
                if (set_has(relative ? &domain->allowed : &domain->valid, id))
                        set_add(members, id);
        return 0;
}

static bool skip_sign(const char **p, char sign) {
        if (**p != sign)
                return false;
        *p += 1 + strspn(*p + 1, BLANKS);
        return true;
}

int list_parse(const char *text, const ListDomain *domain, List *ret, Reason *why) {
        const char *p = text + strspn(text, BLANKS);
        List list = { .inverted = skip_sign(&p, '!') };
        bool relative = skip_sign(&p, '+'), more = *p || list.inverted || relative;

        while (more) {
                const char *end;
                int r;

                if ((end = startswith(p, "all")) && !end[strspn(end, BLANKS)]) {
                        list.members = set_or(list.members, domain->allowed);
                        break;
                }
                if (domain->nodes && selector_has_prefix(p)) {
                        r = selector_check(p, why);
                        if (r < 0)
                                return r;
                        list.selector = p;
                        break;
                }

                r = parse_range(&p, domain, relative, &list.members, why);
                if (r < 0)
                        return r;
                end = p;
                p += strspn(p, BLANKS);
                more = *p;
                if (more && !skip_sign(&p, ',') && p == end)
                        return expected(domain, why);
        }
        *ret = list;
        return 0;
}

Set list_evaluate(const List *list, const ListDomain *domain, Set selected) {
        Set members = set_or(list->members, selected);

        return list->inverted ? set_minus(domain->allowed, members) : members;
}
