/* SPDX-License-Identifier: MIT */
/* check and plan: what the rule files say, whether or not the daemon has read them. */

#include "format.h"
#include "inputs/inputs.h"
#include "json-output.h"
#include "lists.h"
#include "source.h"

#define DROP_INS_NAMED ((size_t) 3)

static size_t log_mistakes(const Inputs *inputs) {
        FOREACH(message, inputs->rules.mistakes.messages)
                log_error("%s", *message);
        FOREACH(message, inputs->irqbalance.files.mistakes.messages)
                log_error("%s", *message);
        return inputs->rules.mistakes.n + inputs->irqbalance.files.mistakes.n;
}

static int print_check_json(const Inputs *inputs, size_t n_mistakes) {
        bool failed;
        Doc doc = doc_new(&failed), list = doc_array(doc, "mistakes");

        FOREACH(message, inputs->rules.mistakes.messages)
                doc_string(list, NULL, *message);
        FOREACH(message, inputs->irqbalance.files.mistakes.messages)
                doc_string(list, NULL, *message);
        doc_bool(doc, "ok", n_mistakes == 0);
        doc_strings(doc, "files", &inputs->rules.files, doc_string);
        doc_strings(doc, "skipped", &inputs->rules.skipped, doc_string);
        doc_int(doc, "device_rules", (int64_t) inputs->rules.devices.n);
        doc_int(doc, "service_rules", (int64_t) inputs->rules.services.n);
        return print_doc(doc);
}

int verb_check(Ctl *ctl) {
        const RuleSet *rules;
        size_t n_mistakes;

        if (source_open_inputs(ctl) < 0)
                return EXIT_FAILURE;
        rules = &ctl->inputs->rules;
        n_mistakes = log_mistakes(ctl->inputs);
        if (ctl->json)
                return print_check_json(ctl->inputs, n_mistakes) | (n_mistakes > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        if (n_mistakes > 0)
                return EXIT_FAILURE;

        if (rules->files.n == 0)
                puts("There are no rule files, which is a good configuration.");
        else
                printf("No mistakes in %zu file%s: %zu device rule%s and %zu service rule%s.\n", rules->files.n,
                       plural(rules->files.n), rules->devices.n, plural(rules->devices.n), rules->services.n,
                       plural(rules->services.n));
        FOREACH(path, rules->skipped)
                printf("%s is not read: its name does not end in .conf.\n", ESCAPE(*path));
        return EXIT_SUCCESS;
}

static int print_irq_moves(const Status *status) {
        Table table = table_new(">IRQ FROM TO ~WHY");
        size_t n_moves = 0;

        FOREACH(irq, status->irqs) {
                if (packed_equal(irq->cpus, irq->current))
                        continue;
                n_moves++;
                table_cell(&table, "%u", irq->irq);
                table_cell(&table, "%s", format_cpus(irq->current, SCRATCH));
                table_cell(&table, "%s", format_cpus(irq->cpus, SCRATCH));
                table_cell(&table, "%s", irq->reason);
        }
        printf("%s%zu of %zu interrupt%s would move.%s\n%s", tone_on(TONE_HEADING), n_moves, status->irqs.n,
               plural(status->irqs.n), tone_off(), n_moves > 0 ? "\n" : "");
        return table_print(&table, NULL);
}

/* Findings about remote interrupts and about services are left out, since the tables above show them. */
static int print_other_findings(const Status *status) {
        _cleanup_(strings_done) Strings titles = {};

        FOREACH(service, status->services)
                if (strings_add(&titles, service->title) < 0)
                        return log_refusal(EXIT_FAILURE, "Out of memory.");
        strings_sort(&titles);

        FOREACH(finding, status->findings)
                if (!strings_search(&titles, finding->subject) && !streq(finding->code, "remote-irq")) {
                        putchar('\n');
                        print_finding(finding);
                }
        return EXIT_SUCCESS;
}

static void print_drop_ins(const Status *status) {
        char units[1024] = "";

        if (status->drop_ins.n == 0)
                return;
        for (size_t i = 0; i < MIN(status->drop_ins.n, DROP_INS_NAMED); i++)
                APPEND(units, "%s%s", i > 0 ? ", " : "", status->drop_ins.items[i]);
        if (status->drop_ins.n > DROP_INS_NAMED)
                APPEND(units, " and %zu more", status->drop_ins.n - DROP_INS_NAMED);
        putchar('\n');
        print_folded(TONE_PLAIN, "", "A drop-in would set the next start of %s; systemd reloads when one changes.",
                     units);
}

static int print_plan(const Status *status) {
        int exit_status = print_irq_moves(status);

        if (status->steering.n > 0)
                printf("\n%zu steering setting%s would be kept aligned.\n", status->steering.n,
                       plural(status->steering.n));
        if (status->services.n > 0) {
                putchar('\n');
                exit_status |= print_services(status);
        }
        print_drop_ins(status);
        return exit_status | print_other_findings(status);
}

int verb_plan(Ctl *ctl) {
        /* A plan without the mistaken lines would not be the one that was meant. */
        if (source_open_inputs(ctl) < 0 || log_mistakes(ctl->inputs) > 0 || source_build(ctl, STATUS_FULL) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_status_parts(ctl, STATUS_KEY(nodes), STATUS_KEY(devices), STATUS_KEY(irqs),
                                          STATUS_KEY(services), STATUS_KEY(steering), STATUS_KEY(drop_ins));
        output_begin(ctl);
        return print_plan(ctl->status);
}
