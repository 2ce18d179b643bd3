/* SPDX-License-Identifier: MIT */
#include <arpa/inet.h>
#include <net/if.h>

#include "rules/selector.h"

#define SEPARATORS ", \t"
#define ADDRESS_SIZE sizeof("ffffffff:ff:1f.7")

static int check_netdev(const char *name, Reason *why) {
        if (strpbrk(name, "/:;#=\"'" SEPARATORS) || streq(name, ".") || streq(name, "..") ||
            (strlen(name) >= IF_NAMESIZE && !is_glob(name)))
                return reason_invalid(why, "expected the name of one interface, of at most %d characters",
                                      IF_NAMESIZE - 1);
        return 0;
}

/* [SEGMENT:]BUS:DEVICE[.FUNCTION], as sysfs spells it. */
static int normalize_pci(const char *text, char ret[static ADDRESS_SIZE], Reason *why) {
        unsigned long fields[3] = {}, function = 0;
        size_t n = 0, widths[3] = {};
        const char *p = text;

        while (n < 3 && (widths[n] = strspn(p, HEX_DIGITS)) > 0) {
                fields[n] = strtoul(p, NULL, 16);
                p += widths[n++];
                if (p[0] != ':' || !p[1] || n == 3)
                        break;
                p++;
        }
        if (n == 3 && !*p && widths[0] == 2 && widths[2] == 1)
                return reason_invalid(why,
                                      "numactl would take this for SEGMENT:BUS:DEVICE; expected pci:%02lx:%02lx.%lx",
                                      fields[0], fields[1], fields[2]);
        if (p[0] == '.' && p[1] >= '0' && p[1] <= '7') {
                function = p[1] - '0';
                p += 2;
        }
        if (*p || n < 2 || fields[n - 1] > 0x1f || fields[n - 2] > 0xff || fields[0] > UINT32_MAX)
                return reason_invalid(why, "expected a PCI address such as pci:0000:3b:00.1");
        text_format(ret, ADDRESS_SIZE, "%04lx:%02lx:%02lx.%lu", n == 3 ? fields[0] : 0, fields[n - 2], fields[n - 1],
                    function);
        return 0;
}

static int check_pci(const char *address, Reason *why) {
        char normal[ADDRESS_SIZE];

        return is_glob(address) ? 0 : normalize_pci(address, normal, why);
}

static int check_word(const char *name, Reason *why) {
        return strpbrk(name, ";=\"'" SEPARATORS) ? reason_invalid(why, "expected one name") : 0;
}

static int check_file(const char *path, Reason *why) {
        return path[0] == '/' ? 0 : reason_invalid(why, "expected an absolute path after file:");
}

static int check_ip(const char *address, Reason *why) {
        struct in6_addr parsed;

        if (strcaseeq(address, "default") || inet_pton(AF_INET, address, &parsed) > 0 ||
            inet_pton(AF_INET6, address, &parsed) > 0)
                return 0;
        return reason_invalid(why, "expected ip:default or a numeric address; host names are not looked up");
}

typedef struct Syntax {
        SelectorKind kind;
        const char *prefix;
        int (*check)(const char *argument, Reason *why);
        bool takes_rest;
} Syntax;

static const Syntax syntaxes[] = {
        { SELECTOR_NETDEV, "netdev:", check_netdev },
        { SELECTOR_PCI, "pci:", check_pci },
        { SELECTOR_DRIVER, "driver:", check_word },
        { SELECTOR_BLOCK, "block:", check_word },
        { SELECTOR_FILE, "file:", check_file, .takes_rest = true },
        { SELECTOR_IP, "ip:", check_ip },
        { SELECTOR_IRQ, "irq:", .takes_rest = true },
};

static const Syntax *syntax_by_prefix(const char *text) {
        FOREACH_ARRAY(syntax, syntaxes)
                if (strncasecmp(text, syntax->prefix, strlen(syntax->prefix)) == 0)
                        return syntax;
        return NULL;
}

bool selector_has_prefix(const char *text) {
        return syntax_by_prefix(text);
}

/* An interface's name and a PCI address need no prefix. NULL if the first `length` bytes are neither. */
static const Syntax *syntax_of(const char *text, size_t length) {
        const Syntax *syntax = syntax_by_prefix(text);
        size_t hex = strspn(text, HEX_DIGITS);

        if (syntax)
                return syntax;
        if (!memchr(text, ':', length))
                return syntax_by_prefix("netdev:");
        return hex > 0 && text[hex] == ':' ? syntax_by_prefix("pci:") : NULL;
}

static const char *argument_of(const char *text) {
        const Syntax *syntax = syntax_by_prefix(text);

        if (syntax)
                text += strlen(syntax->prefix);
        return text + strspn(text, " \t");
}

/* The length of the first selector in the text. */
static size_t selector_length(const char *text) {
        const Syntax *syntax = syntax_by_prefix(text);
        const char *argument = argument_of(text);

        return syntax && syntax->takes_rest ? strlen(text) : (argument - text) + strcspn(argument, SEPARATORS);
}

static int check_selector(const char *text, Reason *why) {
        const Syntax *syntax = syntax_of(text, strlen(text));

        if (!syntax || isempty(argument_of(text)))
                return reason_invalid(why, "expected an interface's name, or a name after netdev:, pci:, driver:, "
                                           "block:, file:, ip: or irq:");
        return syntax->check ? syntax->check(argument_of(text), why) : 0;
}

static int keep_pci_address(Selectors *selectors, Selector *selector, Reason *why) {
        const char *address = selector->argument;
        char normal[ADDRESS_SIZE], *kept;
        int r;

        if (!is_glob(address)) {
                r = normalize_pci(address, normal, why);
                if (r < 0)
                        return r;
                address = normal;
        }
        if (strings_add(&selectors->addresses, address) < 0)
                return -ENOMEM;
        selector->argument = kept = selectors->addresses.items[selectors->addresses.n - 1];
        for (; *kept; kept++)
                *kept = (char) tolower((unsigned char) *kept);
        return 0;
}

static int add_selector(Selectors *selectors, const char *word, Reason *why) {
        Selector selector = { .irq = SELECTOR_NO_IRQ, .text = word, .argument = argument_of(word) };
        uint64_t number;
        int r;

        r = check_selector(word, why);
        if (r < 0)
                return r;
        selector.kind = syntax_of(word, strlen(word))->kind;
        if (selector.kind == SELECTOR_IRQ && parse_unsigned(selector.argument, UINT_MAX, &number) >= 0)
                selector.irq = number;
        if (selector.kind == SELECTOR_PCI) {
                r = keep_pci_address(selectors, &selector, why);
                if (r < 0)
                        return r;
        }
        selectors->kinds |= selector.kind;
        return vector_append(&selectors->each, selector);
}

/* Cuts the next selector off the text. NULL at the end. */
static char *next_word(char **rest) {
        char *word = *rest + strspn(*rest, SEPARATORS), *end = word + selector_length(word);

        if (!*word)
                return NULL;
        *rest = *end ? end + 1 : end;
        *end = '\0';
        return word;
}

static int parse(const char *text, bool skip_mistakes, Selectors *ret, Reason *why) {
        _cleanup_(selectors_done) Selectors selectors = { .text = strdup(text), .words = strdup(text) };
        int r;

        if (!selectors.text || !selectors.words)
                return -ENOMEM;
        for (char *rest = selectors.words, *word; (word = next_word(&rest));) {
                r = add_selector(&selectors, word, why);
                if (r < 0 && !(r == -EINVAL && skip_mistakes))
                        return r;
        }
        if (selectors.each.n == 0)
                return check_selector("", why);
        *ret = TAKE_STRUCT(selectors);
        return 0;
}

int selectors_parse(const char *text, Selectors *ret, Reason *why) {
        return parse(text, false, ret, why);
}

int selectors_parse_list_end(const char *text, Selectors *ret, Reason *why) {
        int r;

        r = check_selector(text, why);
        if (r < 0)
                return r;
        /* Several can pass for one glob, as "pci:3b:*,pci:5e:*" does. Those among them that make sense count. */
        return parse(text, true, ret, why);
}

void selectors_done(Selectors *selectors) {
        vector_done(&selectors->each);
        strings_done(&selectors->addresses);
        free(selectors->text);
        free(selectors->words);
        *selectors = (Selectors){};
}

SelectorKinds selectors_peek_kinds(const char *text) {
        SelectorKinds kinds = 0;

        for (const char *p = text; *(p += strspn(p, SEPARATORS)); p += selector_length(p)) {
                const Syntax *syntax = syntax_of(p, selector_length(p));

                if (syntax)
                        kinds |= syntax->kind;
        }
        return kinds;
}
