/* SPDX-License-Identifier: MIT */
/* The one way to name devices: eth0, netdev:, pci:, driver:, block:, file:, ip: and irq:. This is their grammar;
 * host/selectors.h follows them. */
#pragma once

#include <limits.h>

#include "base/reason.h"
#include "base/vector.h"

typedef enum SelectorKind {
        SELECTOR_NETDEV = 1 << 0,
        SELECTOR_PCI = 1 << 1,
        SELECTOR_DRIVER = 1 << 2,
        SELECTOR_BLOCK = 1 << 3,
        SELECTOR_FILE = 1 << 4,
        SELECTOR_IP = 1 << 5,
        SELECTOR_IRQ = 1 << 6,
} SelectorKind;

/* Any number of SelectorKind's bits. */
typedef unsigned SelectorKinds;

#define SELECTOR_NO_IRQ UINT_MAX

typedef struct Selector {
        SelectorKind kind;
        unsigned irq;     /* the number after irq:, or SELECTOR_NO_IRQ */
        const char *text; /* as typed, which is how a snapshot knows it */
        /* Without the prefix. A PCI address is spelled as in sysfs, and a glob of them is in lower case. */
        const char *argument;
} Selector;

typedef struct Selectors {
        VECTOR(Selector) each;
        SelectorKinds kinds;
        char *text; /* of them all, as typed */

        /* These own what the selectors point to. */
        char *words;
        Strings addresses;
} Selectors;

/* Several selectors may stand together, apart by commas or blanks. A path or an interrupt's name takes the rest of the
 * text. Gives -EINVAL with what was expected. */
int selectors_parse(const char *text, Selectors *ret, Reason *why);
/* The same for the selector that ends a list of nodes. */
int selectors_parse_list_end(const char *text, Selectors *ret, Reason *why);
void selectors_done(Selectors *selectors);

bool selector_has_prefix(const char *text);
/* The kinds of the selectors in a text whose arguments cannot be checked yet. */
SelectorKinds selectors_peek_kinds(const char *text);
