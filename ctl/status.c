/* SPDX-License-Identifier: MIT */
#include "lists.h"
#include "source.h"

#define SCREEN_LINES 23
#define FINDINGS_SHOWN 2
#define SERVICES_SHOWN 5
#define DEVICES_SHOWN_MIN 4
#define NOT_SHOWN 6

static void print_opening(json_object *report) {
        static const struct {
                const char *mode, *text;
        } modes[] = {
                { "act", "numad-tune is acting" },
                { "watch", "numad-tune is only watching" },
                { "paused", "numad-tune is paused ('numatunectl resume')" },
                { "halted", "Interrupts are left alone until irqbalance.service starts" },
        };
        json_object *summary = field(report, "summary");
        const char *mode = field(report, "root") ? "Read from a tree" : "numad-tune is not running";
        size_t n_nodes = field_length(report, "nodes"), n_cpus = field_length(report, "cpus");
        int managed = (int) field_int(summary, "managed"), n_rules = (int) field_int(report, "rules");

        FOREACH_ARRAY(entry, modes)
                if (field_is(report, "mode", entry->mode))
                        mode = entry->text;
        print_folded(field_int(summary, "faults") > 0    ? TONE_BAD
                     : field_int(summary, "pending") > 0 ? TONE_WARNING
                                                         : TONE_GOOD,
                     "", "%s", field_text(report, "verdict"));
        print_folded(TONE_PLAIN, "", "%s: %zu node%s, %zu CPU%s, %d rule%s, %d kernel-managed IRQ%s.", mode, n_nodes,
                     plural(n_nodes), n_cpus, plural(n_cpus), n_rules, plural(n_rules), managed, plural(managed));
}

/* Which devices get the room: those in trouble first; and NICs, then others with queues. */
static int device_priority(json_object *device) {
        if (!device_is_notable(device))
                return NOT_SHOWN;
        return (tone_of_state(field_text(device, "state")) >= TONE_WARNING ? 0 : 3) +
               (field_is(device, "kind", "network") ? 0
                : field_int(device, "queues") > 0   ? 1
                                                    : 2);
}

static int print_devices(json_object *report, size_t room) {
        Table table = table_new(DEVICE_HEADINGS);
        size_t n_shown = 0, n_all = field_length(report, "devices"), n_remote = 0;
        int status;

        for (int priority = 0; priority <= NOT_SHOWN; priority++)
                FIELD_FOREACH(device, report, "devices") {
                        if (device_priority(device) != priority)
                                continue;
                        if (priority < NOT_SHOWN && n_shown < room) {
                                add_device_row(&table, device);
                                n_shown++;
                        } else
                                n_remote += tone_of_state(field_text(device, "state")) == TONE_BAD;
                }
        status = table_print(&table, NULL);
        if (n_remote > 0)
                printf("%zu more device%s, %zu not aligned: numatunectl devices\n", n_all - n_shown,
                       plural(n_all - n_shown), n_remote);
        else if (n_all > n_shown)
                printf("%zu more device%s: numatunectl devices\n", n_all - n_shown, plural(n_all - n_shown));
        else if (n_all == 0)
                puts("No device has interrupts that are visible here.");
        return status;
}

static int print_some_services(json_object *report) {
        Table table = table_new(SERVICE_HEADINGS);
        size_t n_shown = 0, n_all = field_length(report, "services");
        int status;

        for (int troubled = true; troubled >= false; troubled--)
                FIELD_FOREACH(service, report, "services")
                        if ((tone_of_state(field_text(service, "state")) >= TONE_WARNING) == troubled &&
                            n_shown < SERVICES_SHOWN) {
                                add_service_row(&table, service);
                                n_shown++;
                        }
        status = table_print(&table, NULL);
        if (n_all > n_shown)
                printf("%zu more: numatunectl services\n", n_all - n_shown);
        return status;
}

/* The table already shows remote interrupts, so they come last, and once. */
static size_t pick_findings(json_object *report, json_object *ret[static FINDINGS_SHOWN]) {
        size_t n = 0;

        for (int rank = 0; rank < 3; rank++)
                FIELD_FOREACH(finding, report, "findings") {
                        int own = field_is(finding, "code", "remote-irq")  ? 1
                                  : field_is(finding, "severity", "fault") ? 0
                                                                           : 2;

                        if (own == rank && n < FINDINGS_SHOWN &&
                            (n == 0 || own != 1 || !field_is(ret[n - 1], "code", "remote-irq")))
                                ret[n++] = finding;
                }
        return n;
}

int verb_status(Ctl *ctl) {
        json_object *findings[FINDINGS_SHOWN];
        size_t n_shown, n_findings, n_services;
        int room = SCREEN_LINES - 5, status;

        if (source_fetch(ctl, !ctl->json) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, NULL);

        n_shown = pick_findings(ctl->report, findings);
        n_findings = field_length(ctl->report, "findings");
        n_services = field_length(ctl->report, "services");
        n_shown = MIN(n_shown, n_services > 2 ? 1U : FINDINGS_SHOWN);
        room -= n_services > 0 ? 2 + (int) MIN(n_services, (size_t) SERVICES_SHOWN + 1) : 0;
        room -= n_shown > 0 ? 2 + 4 * (int) n_shown : 0;

        print_opening(ctl->report);
        putchar('\n');
        status = print_devices(ctl->report, MAX(room, DEVICES_SHOWN_MIN));
        if (n_services > 0) {
                putchar('\n');
                status |= print_some_services(ctl->report);
        }
        if (n_shown > 0)
                putchar('\n');
        for (size_t i = 0; i < n_shown; i++)
                print_finding(findings[i]);
        if (n_findings > n_shown)
                printf("%zu more finding%s: numatunectl verify\n", n_findings - n_shown, plural(n_findings - n_shown));
        return status;
}
