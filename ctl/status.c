/* SPDX-License-Identifier: MIT */
/* The verdict, and as much else as fits on one screen. */

#include "json-output.h"
#include "lists.h"
#include "source.h"

#define SCREEN_LINES 23
#define FINDINGS_SHOWN 2
#define SERVICES_SHOWN 5
#define DEVICES_SHOWN_MIN 4
#define NOT_SHOWN 6

typedef enum FindingRank {
        RANK_FAULT,
        RANK_REMOTE_IRQ, /* the table already shows these, so they come after other faults, and once */
        RANK_WARNING,
        N_RANKS,
} FindingRank;

static const char *describe_mode(const Status *status) {
        switch (status->mode) {
        case MODE_NO_DAEMON:
                return status->root ? "Read from a tree" : "numad-tune is not running";
        case MODE_ACTING:
                return "numad-tune is acting";
        case MODE_WATCHING:
        case MODE_UNSAFE:
                return "numad-tune is only watching";
        case MODE_PAUSED:
                return "numad-tune is paused ('numatunectl resume')";
        case MODE_HALTED:
                return "Interrupts are left alone until irqbalance.service starts";
        default:
                return "numad-tune is in a mode that this numatunectl does not know";
        }
}

static void print_opening(const Status *status) {
        const StatusSummary *summary = &status->summary;
        Tone tone = summary->faults > 0 ? TONE_BAD : summary->pending > 0 ? TONE_WARNING : TONE_GOOD;

        print_folded(tone, "", "%s", status->verdict);
        print_folded(TONE_PLAIN, "", "%s: %zu node%s, %zu CPU%s, %u rule%s, %u kernel-managed IRQ%s.",
                     describe_mode(status), status->nodes.n, plural(status->nodes.n), status->cpus.n,
                     plural(status->cpus.n), status->rules, plural(status->rules), summary->managed,
                     plural(summary->managed));
}

static bool is_troubled(PlacementState state) {
        return tone_of_state(state) >= TONE_WARNING;
}

/* Which devices get the room: those in trouble first; and NICs, then others with queues. */
static int device_priority(const StatusDevice *device) {
        int by_kind = device->kind == DEVICE_NETWORK ? 0 : device->queues > 0 ? 1 : 2;

        if (!status_device_is_notable(device))
                return NOT_SHOWN;
        return is_troubled(device->state) ? by_kind : 3 + by_kind;
}

static int print_some_devices(const Status *status, size_t room) {
        Table table = table_new(DEVICE_HEADINGS);
        size_t n_shown = 0, n_remote = 0, n_more;
        int exit_status;

        for (int priority = 0; priority <= NOT_SHOWN; priority++)
                FOREACH(device, status->devices) {
                        if (device_priority(device) != priority)
                                continue;
                        if (priority < NOT_SHOWN && n_shown < room) {
                                add_device_row(&table, device);
                                n_shown++;
                        } else
                                n_remote += tone_of_state(device->state) == TONE_BAD;
                }
        exit_status = table_print(&table, NULL);

        n_more = status->devices.n - n_shown;
        if (n_remote > 0)
                printf("%zu more device%s, %zu not aligned: numatunectl devices\n", n_more, plural(n_more), n_remote);
        else if (n_more > 0)
                printf("%zu more device%s: numatunectl devices\n", n_more, plural(n_more));
        else if (n_shown == 0)
                puts("No device has interrupts that are visible here.");
        return exit_status;
}

static int print_some_services(const Status *status) {
        Table table = table_new(SERVICE_HEADINGS);
        size_t n_shown = 0;
        int exit_status;

        for (int troubled = true; troubled >= false; troubled--)
                FOREACH(service, status->services)
                        if (is_troubled(service->state) == troubled && n_shown < SERVICES_SHOWN) {
                                add_service_row(&table, service);
                                n_shown++;
                        }
        exit_status = table_print(&table, NULL);
        if (status->services.n > n_shown)
                printf("%zu more: numatunectl services\n", status->services.n - n_shown);
        return exit_status;
}

static FindingRank rank_of(const StatusFinding *finding) {
        if (streq(finding->code, "remote-irq"))
                return RANK_REMOTE_IRQ;
        return finding->severity == SEVERITY_FAULT ? RANK_FAULT : RANK_WARNING;
}

static size_t pick_findings(const Status *status, const StatusFinding *ret[static FINDINGS_SHOWN]) {
        size_t n = 0, room = status->services.n > 2 ? 1 : FINDINGS_SHOWN;

        for (FindingRank rank = 0; rank < N_RANKS; rank++)
                FOREACH(finding, status->findings) {
                        if (n == room || rank_of(finding) != rank)
                                continue;
                        ret[n++] = finding;
                        if (rank == RANK_REMOTE_IRQ)
                                break;
                }
        return n;
}

static int print_status(const Status *status) {
        const StatusFinding *findings[FINDINGS_SHOWN];
        size_t n_shown = pick_findings(status, findings), n_more = status->findings.n - n_shown;
        int room = SCREEN_LINES - 5, exit_status;

        room -= status->services.n > 0 ? 2 + (int) MIN(status->services.n, (size_t) SERVICES_SHOWN + 1) : 0;
        room -= n_shown > 0 ? 2 + 4 * (int) n_shown : 0;

        print_opening(status);
        putchar('\n');
        exit_status = print_some_devices(status, MAX(room, DEVICES_SHOWN_MIN));
        if (status->services.n > 0) {
                putchar('\n');
                exit_status |= print_some_services(status);
        }
        if (n_shown > 0)
                putchar('\n');
        for (size_t i = 0; i < n_shown; i++)
                print_finding(findings[i]);
        if (n_more > 0)
                printf("%zu more finding%s: numatunectl verify\n", n_more, plural(n_more));
        return exit_status;
}

int verb_status(Ctl *ctl) {
        if (source_fetch(ctl, ctl->json ? STATUS_FULL : STATUS_BRIEF) < 0)
                return EXIT_FAILURE;
        return ctl->json ? print_json(ctl->document) : print_status(ctl->status);
}
