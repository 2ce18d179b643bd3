/* SPDX-License-Identifier: MIT */
#include <stdatomic.h>

#include "rules/id-list.h"

#define BLANKS " \t"

struct IdList {
        atomic_uint n_refs;
        char *text;
        IdKind kind;
        bool inverted, all;
        bool relative;      /* the numbers are positions among the allowed ids */
        PackedSet *named;   /* the numbers that are written out, which must exist */
        PackedSet *covered; /* those, and all that lie inside its ranges, which need not */
        Selectors selectors;
};

typedef struct ListParser {
        IdList *list;
        const IdSpaces *spaces;
        const char *next;
        Set named, covered;
} ListParser;

static bool is_of_cpus(const IdList *list) {
        return list->kind == ID_CPUS || list->kind == ID_BANNED_CPUS;
}

static const IdSpace *space_of(const IdList *list, const IdSpaces *spaces) {
        return is_of_cpus(list) ? &spaces->cpus : list->kind == ID_NODES ? &spaces->nodes : &spaces->memory_nodes;
}

static int expect_list(const IdList *list, Reason *why) {
        return reason_invalid(why, "expected a list of %s",
                              is_of_cpus(list) ? "CPUs such as 0-3,8, !0 or all"
                                               : "nodes such as 0, 0-1,3, !1, all or netdev:eth0");
}

static int check_number(const IdList *list, const IdSpace *space, unsigned long number, bool hex, Reason *why) {
        const char *noun = is_of_cpus(list) ? "CPU" : "node";

        /* A hexadecimal number that is too large was meant as a mask, and letting it pass would lift the ban. */
        if (list->kind == ID_BANNED_CPUS && !hex)
                return number < SET_SIZE ? 0
                                         : reason_invalid(why, "the number is above the limit of CPU %d", SET_SIZE - 1);
        if (list->relative && number >= (unsigned long) set_count(space->allowed))
                return reason_invalid(why, "after +, the %ss are counted from 0; expected a number up to %d", noun,
                                      set_count(space->allowed) - 1);
        if (!list->relative && (number >= SET_SIZE || !set_has(&space->valid, (int) number)))
                return reason_invalid(why, "there is no %s %lu on this host; expected %ss among %.100s%s", noun, number,
                                      noun, SET_LIST(space->valid), hex ? ", as a list and not as a mask" : "");
        return 0;
}

static bool skip_sign(const char **p, char sign) {
        const char *found = *p + strspn(*p, BLANKS);

        if (*found != sign)
                return false;
        *p = found + 1 + strspn(found + 1, BLANKS);
        return true;
}

/* Returns the number. */
static int parse_number(ListParser *parser, Reason *why) {
        const char *start = parser->next + (*parser->next == '+');
        bool hex = start[0] == '0' && (start[1] == 'x' || start[1] == 'X');
        unsigned long number;
        char *end;
        int r;

        if (!is_digit(*start))
                return expect_list(parser->list, why);
        number = strtoul(start, &end, hex ? 16 : 10);
        if (!hex && start[0] == '0' && number > 7)
                return reason_invalid(why, "numactl reads a leading zero as octal; expected %lu without it", number);
        r = check_number(parser->list, space_of(parser->list, parser->spaces), number, hex, why);
        if (r < 0)
                return r;
        parser->next = end;
        set_add(&parser->named, (int) number);
        return (int) number;
}

static int parse_range(ListParser *parser, Reason *why) {
        int first, last;

        first = parse_number(parser, why);
        if (first < 0)
                return first;
        last = skip_sign(&parser->next, '-') ? parse_number(parser, why) : first;
        if (last < 0)
                return last;
        if (last < first)
                return reason_invalid(why, "the range runs backwards; expected %d-%d", last, first);
        for (int number = first; number <= last; number++)
                set_add(&parser->covered, number);
        return 0;
}

static bool is_all_blank(const char *text) {
        return !text[strspn(text, BLANKS)];
}

/* "all" or a selector can only come last. */
static int parse_items(ListParser *parser, Reason *why) {
        IdList *list = parser->list;
        int r;

        for (;;) {
                const char *after_all = startswith(parser->next, "all");

                if (after_all && is_all_blank(after_all)) {
                        list->all = true;
                        return 0;
                }
                if (!is_of_cpus(list) && selector_has_prefix(parser->next))
                        return selectors_parse_list_end(parser->next, &list->selectors, why);

                r = parse_range(parser, why);
                if (r < 0)
                        return r;
                if (is_all_blank(parser->next))
                        return 0;
                if (!skip_sign(&parser->next, ',') && !strchr(BLANKS, *parser->next))
                        return expect_list(list, why);
                parser->next += strspn(parser->next, BLANKS);
        }
}

static IdList *id_list_new(const char *text, IdKind kind) {
        IdList *list = malloc(sizeof(IdList));

        if (!list)
                return NULL;
        *list = (IdList){ .n_refs = 1, .text = strdup(text), .kind = kind };
        return list->text ? list : id_list_unref(list);
}

int id_list_parse(const char *text, IdKind kind, const IdSpaces *spaces, IdList **ret, Reason *why) {
        _cleanup_(id_list_unrefp) IdList *list = id_list_new(text, kind);
        ListParser parser = { list, spaces, text + strspn(text, BLANKS) };
        int r;

        if (!list)
                return -ENOMEM;
        list->inverted = skip_sign(&parser.next, '!');
        list->relative = skip_sign(&parser.next, '+');
        if (!is_all_blank(text)) {
                r = parse_items(&parser, why);
                if (r < 0)
                        return r;
        }
        if (packed_store(&list->named, parser.named) < 0 || packed_store(&list->covered, parser.covered) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(list);
        return 0;
}

int id_list_from_selectors(const char *text, IdList **ret, Reason *why) {
        _cleanup_(id_list_unrefp) IdList *list = id_list_new(text, ID_NODES);
        int r;

        if (!list)
                return -ENOMEM;
        r = selectors_parse(text, &list->selectors, why);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(list);
        return 0;
}

IdList *id_list_ref(IdList *list) {
        list->n_refs++;
        return list;
}

IdList *id_list_unref(IdList *list) {
        assert(!list || list->n_refs > 0);
        if (!list || --list->n_refs > 0)
                return NULL;
        selectors_done(&list->selectors);
        free(list->named);
        free(list->covered);
        free(list->text);
        free(list);
        return NULL;
}

const char *id_list_text(const IdList *list) {
        return list->text;
}

bool id_list_is_open(const IdList *list) {
        return list->all || list->inverted;
}

const Selectors *id_list_selectors(const IdList *list) {
        return &list->selectors;
}

static Set covered_ids(const IdList *list, const IdSpace *space) {
        int position = 0;
        Set ids = {};

        if (!list->relative)
                return set_and(unpack(list->covered), space->valid);
        SET_FOREACH(id, &space->allowed)
                if (packed_has(list->covered, position++))
                        set_add(&ids, id);
        return ids;
}

int id_list_evaluate(const IdList *list, const IdSpaces *spaces, Set selected, Set *ret, Reason *why) {
        const IdSpace *space = space_of(list, spaces);
        Set named = unpack(list->named), ids;
        int r;

        SET_FOREACH(number, &named) {
                r = check_number(list, space, number, false, why);
                if (r < 0)
                        return r;
        }
        ids = set_or(covered_ids(list, space), selected);
        if (list->all)
                ids = set_or(ids, space->allowed);
        *ret = list->inverted ? set_minus(space->allowed, ids) : ids;
        return 0;
}

Set id_list_evaluate_ban(const IdList *list, const IdSpaces *spaces, Set *ret_absent) {
        const IdSpace *now = &spaces->cpus;
        /* Positions are counted as they are now, and go on into the CPUs that may be added at the end. */
        IdSpace ever = { set_or(now->allowed, set_minus(now->valid, set_range(0, set_last(now->allowed)))),
                         now->valid };
        Set ids = list->all ? ever.valid : covered_ids(list, &ever);

        assert(list->kind == ID_BANNED_CPUS);
        *ret_absent = set_minus(unpack(list->covered),
                                list->relative ? set_range(0, set_count(ever.allowed) - 1) : ever.valid);
        return list->inverted ? set_minus(ever.valid, ids) : ids;
}

SelectorKinds id_list_peek_selector_kinds(const char *text) {
        const char *end = text + strspn(text, "!+-," DIGITS BLANKS);

        return selector_has_prefix(end) ? selectors_peek_kinds(end) : 0;
}
