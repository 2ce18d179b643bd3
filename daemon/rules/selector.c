/* SPDX-License-Identifier: MIT */
#include <arpa/inet.h>

#include "host/route.h"
#include "rules/selector.h"

#define SEPARATORS ", \t"

static int check_netdev(const char *name, Reason *why) {
        if (strpbrk(name, "/:;#=\"'" SEPARATORS) || streq(name, ".") || streq(name, "..") ||
            (strlen(name) >= IF_NAMESIZE && !is_glob(name)))
                return reason_invalid(why, "expected the name of one interface, of at most %d characters",
                                      IF_NAMESIZE - 1);
        return 0;
}

/* [SEGMENT:]BUS:DEVICE[.FUNCTION], as sysfs spells it. */
static int normalize_pci(const char *text, char ret[static PCI_ADDRESS_SIZE], Reason *why) {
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
        text_format(ret, PCI_ADDRESS_SIZE, "%04lx:%02lx:%02lx.%lu", n == 3 ? fields[0] : 0, fields[n - 2],
                    fields[n - 1], function);
        return 0;
}

static int check_pci(const char *address, Reason *why) {
        char normal[PCI_ADDRESS_SIZE];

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

static int find_pci(const Host *host, const char *pattern, Found *found) {
        char normal[PCI_ADDRESS_SIZE], lower[64];
        Reason why;

        if (!is_glob(pattern))
                return normalize_pci(pattern, normal, &why) < 0
                               ? 0
                               : found_add(found, inventory_device(&host->inventory, normal));

        for (char *p = FORMAT(lower, "%s", pattern); *p; p++)
                *p = (char) tolower((unsigned char) *p);
        FOREACH(device, host->inventory.devices)
                if ((*device)->pci &&
                    (glob_matches(lower, (*device)->id) ||
                     glob_matches(lower, startswith((*device)->id, "0000:") ?: "")) &&
                    found_add(found, *device) < 0)
                        return -ENOMEM;
        return 0;
}

static int find_driver(const Host *host, const char *pattern, Found *found) {
        FOREACH(slot, host->inventory.devices) {
                const Device *device = *slot;
                bool matches = device->driver && glob_matches(pattern, device->driver);
                char path[PATH_MAX];

                /* virtio_net and its like drive a child of the PCI function. */
                FOREACH(link, device->links)
                        if (!matches &&
                            root_read_link(&host->root, path, "sys/class/net/%s/device/driver", (*link)->name) >= 0)
                                matches = glob_matches(pattern, last_component(path));
                if (matches && found_add(found, device) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int find_irq(const Host *host, const char *pattern, Found *found) {
        uint64_t number = UINT64_MAX;
        const Device *last = NULL;

        (void) parse_unsigned(pattern, IRQ_NUMBER_MAX, &number);
        FOREACH(irq, host->inventory.irqs) {
                bool matches = irq->number == number || glob_matches(pattern, irq->name);
                char handlers[256];

                if (!matches && strchr(irq->name, ','))
                        WORD_FOREACH(handler, FORMAT(handlers, "%s", irq->name), ",")
                                matches |= glob_matches(pattern, strip(handler));
                if (matches && irq->device != last && found_add(found, last = irq->device) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int find_ip(const Host *host, const char *address, Found *found) {
        _cleanup_(strings_done) Strings links = {};
        int r = route_find_links(&host->root, address, &links);

        FOREACH(link, links)
                if (r >= 0)
                        r = stack_find_netdev(host, *link, found);
        return r;
}

typedef struct SelectorKind {
        const char *prefix;
        int (*check)(const char *argument, Reason *why);
        int (*find)(const Host *host, const char *argument, Found *found);
        bool takes_rest;
} SelectorKind;

enum {
        KIND_NETDEV,
        KIND_PCI
};

static const SelectorKind kinds[] = {
        [KIND_NETDEV] = { "netdev:", check_netdev, stack_find_netdev, false },
        [KIND_PCI] = { "pci:", check_pci, find_pci, false },
        { "driver:", check_word, find_driver, false },
        { "block:", check_word, stack_find_block, false },
        { "file:", check_file, stack_find_file, true },
        { "ip:", check_ip, find_ip, false },
        { "irq:", NULL, find_irq, true },
};

static const SelectorKind *kind_by_prefix(const char *text) {
        FOREACH_ARRAY(kind, kinds)
                if (strncasecmp(text, kind->prefix, strlen(kind->prefix)) == 0)
                        return kind;
        return NULL;
}

static const SelectorKind *selector_kind(const char *selector, const char **ret_argument) {
        const SelectorKind *kind = kind_by_prefix(selector);
        size_t hex = strspn(selector, HEX_DIGITS);

        *ret_argument = kind ? selector + strlen(kind->prefix) : selector;
        *ret_argument += strspn(*ret_argument, " \t");
        if (kind)
                return kind;
        if (!strchr(selector, ':'))
                return &kinds[KIND_NETDEV];
        return hex > 0 && selector[hex] == ':' ? &kinds[KIND_PCI] : NULL;
}

bool selector_has_prefix(const char *text) {
        return kind_by_prefix(text);
}

int selector_check(const char *selector, Reason *why) {
        const char *argument;
        const SelectorKind *kind = selector_kind(selector, &argument);

        if (!kind || !*argument)
                return reason_invalid(why, "expected an interface's name, or a name after netdev:, pci:, driver:, "
                                           "block:, file:, ip: or irq:");
        return kind->check ? kind->check(argument, why) : 0;
}

int selectors_split(const char *text, Strings *ret) {
        for (const char *p = text; *(p += strspn(p, SEPARATORS));) {
                const SelectorKind *kind = kind_by_prefix(p);
                size_t length = kind ? strlen(kind->prefix) : 0;

                length += strspn(p + length, " \t");
                length += kind && kind->takes_rest ? strlen(p + length) : strcspn(p + length, SEPARATORS);
                if (strings_addf(ret, "%.*s", (int) length, p) < 0)
                        return -ENOMEM;
                p += length;
        }
        return 0;
}

int selectors_check(const char *text, Reason *why) {
        _cleanup_(strings_done) Strings selectors = {};
        int r = selectors_split(text, &selectors);

        if (r >= 0 && selectors.n == 0)
                return selector_check("", why);
        FOREACH(selector, selectors)
                if (r >= 0)
                        r = selector_check(*selector, why);
        return r;
}

/* A snapshot has neither the routes nor the files, but has noted where they led. Returns 1 if so. */
static int find_in_facts(const Host *host, const char *selector, Found *found) {
        FIELD_FOREACH(fact, host->facts, "selectors") {
                if (!field_is(fact, "selector", selector))
                        continue;
                found->named |= field_bool(fact, "named");
                FIELD_FOREACH(id, fact, found->active_only ? "active" : "all")
                        if (found_add(found, inventory_device(&host->inventory, json_object_get_string(id))) < 0)
                                return -ENOMEM;
                return 1;
        }
        return 0;
}

int selectors_find(const Host *host, const char *text, Found *found) {
        _cleanup_(strings_done) Strings selectors = {};
        int r = selectors_split(text, &selectors);

        FOREACH(selector, selectors) {
                const char *argument;
                const SelectorKind *kind = selector_kind(*selector, &argument);

                if (r >= 0 && kind && (r = find_in_facts(host, *selector, found)) == 0)
                        r = kind->find(host, argument, found);
        }
        return MIN(r, 0);
}
