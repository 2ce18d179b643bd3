/* SPDX-License-Identifier: MIT */
/* check and plan: what the rule files say, whether or not the daemon has read them. */

#include "lists.h"
#include "source.h"

static size_t log_mistakes(const World *world) {
        FOREACH(message, world->rules.mistakes.messages)
                log_error("%s", *message);
        FOREACH(message, world->irqbalance.files.mistakes.messages)
                log_error("%s", *message);
        return world->rules.mistakes.n + world->irqbalance.files.mistakes.n;
}

static int print_check_json(const World *world, size_t n_mistakes) {
        _cleanup_(json_object_putp) json_object *result = NULL;
        bool failed;
        Doc doc = doc_new(&failed), list = doc_array(doc, "mistakes");

        FOREACH(message, world->rules.mistakes.messages)
                doc_string(list, NULL, *message);
        FOREACH(message, world->irqbalance.files.mistakes.messages)
                doc_string(list, NULL, *message);
        doc_bool(doc, "ok", n_mistakes == 0);
        doc_strings(doc, "files", &world->rules.files, doc_string);
        doc_strings(doc, "skipped", &world->rules.skipped, doc_string);
        doc_int(doc, "device_rules", (int64_t) world->rules.devices.n);
        doc_int(doc, "service_rules", (int64_t) world->rules.services.n);
        (void) doc_finish(doc, &result);
        return print_json(result, NULL);
}

int verb_check(Ctl *ctl) {
        const RuleSet *rules = &ctl->world.rules;
        size_t n_mistakes;

        if (source_open_world(ctl) < 0)
                return EXIT_FAILURE;
        n_mistakes = log_mistakes(&ctl->world);
        if (ctl->json)
                return print_check_json(&ctl->world, n_mistakes) || n_mistakes > 0;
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

static int print_irq_moves(json_object *report) {
        Table table = table_new(">IRQ FROM TO ~WHY");
        size_t n_moves = 0, n_all = field_length(report, "irqs");

        FIELD_FOREACH(irq, report, "irqs") {
                if (field_is(irq, "cpus", field_string(irq, "current")))
                        continue;
                n_moves++;
                table_number(&table, irq, "irq");
                table_cell(&table, "%s", format_cpus(irq, "current", SCRATCH));
                table_cell(&table, "%s", format_cpus(irq, "cpus", SCRATCH));
                table_cell(&table, "%s", field_text(irq, "reason"));
        }
        printf("%s%zu of %zu interrupt%s would move.%s\n%s", tone_on(TONE_HEADING), n_moves, n_all, plural(n_all),
               tone_off(), n_moves > 0 ? "\n" : "");
        return table_print(&table, NULL);
}

/* What is remote would move, and the services have had their say. */
static bool is_news(json_object *report, json_object *finding) {
        FIELD_FOREACH(service, report, "services")
                if (field_is(service, "title", field_text(finding, "subject")))
                        return false;
        return !field_is(finding, "code", "remote-irq");
}

int verb_plan(Ctl *ctl) {
        size_t n_settings;
        int status;

        /* A plan without the mistaken lines would not be the one that was meant. */
        if (source_open_world(ctl) < 0 || log_mistakes(&ctl->world) > 0 || source_build(ctl, false) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "nodes", "devices", "irqs", "services", "steering",
                                                                 "drop_ins", NULL });

        output_begin(ctl);
        status = print_irq_moves(ctl->report);
        if ((n_settings = field_length(ctl->report, "steering")) > 0)
                printf("\n%zu steering setting%s would be kept aligned.\n", n_settings, plural(n_settings));
        if (field_length(ctl->report, "services") > 0) {
                putchar('\n');
                status |= print_services(ctl->report);
        }
        FIELD_FOREACH(finding, ctl->report, "findings")
                if (is_news(ctl->report, finding)) {
                        putchar('\n');
                        print_finding(finding);
                }
        return status;
}
