/* SPDX-License-Identifier: MIT */
/* devices, irqs, services, and the names for shell completion. */

#include "lists.h"
#include "source.h"

bool device_has_name(json_object *device, const char *name) {
        const char *id = field_text(device, "id");

        name = ESCAPE(startswith(name, "pci:") ?: startswith(name, "netdev:") ?: name);
        FIELD_FOREACH(link, device, "interfaces")
                if (streq(json_object_get_string(link), name))
                        return true;
        return field_is(device, "name", name) || strcaseeq(id, name) || strcaseeq(startswith(id, "0000:") ?: id, name);
}

void add_device_row(Table *table, json_object *device) {
        table_cell(table, "%s", field_text(device, "name"));
        table_cell(table, "%s", field_text(device, "driver"));
        table_number(table, device, "node");
        table_cell(table, "%s", field_is(device, "state", "managed") ? "" : format_cpus(device, "cpus", SCRATCH));
        table_number(table, device, "irqs");
        table_cell(table, "%s", format_rate(device, "rate", SCRATCH));
        table_cell(table, "%s", format_share(device, "local_share", SCRATCH));
        table_state(table, field_text(device, "state"));
}

int verb_devices(Ctl *ctl) {
        if (source_fetch(ctl, true) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "devices", NULL });

        output_begin(ctl);
        Table table = table_new(DEVICE_HEADINGS);
        for (int notable = true; notable >= false; notable--)
                FIELD_FOREACH(device, ctl->report, "devices")
                        if (device_is_notable(device) == notable)
                                add_device_row(&table, device);
        return table_print(&table, "No device has interrupts.");
}

static int keep_one_device(Ctl *ctl, const char *name) {
        json_object *irqs = field(ctl->report, "irqs"), *wanted = NULL;

        FIELD_FOREACH(device, ctl->report, "devices")
                if (device_has_name(device, name))
                        wanted = device;
        if (!wanted)
                return log_refusal(-ENODEV,
                                   "There is no device '%s' with interrupts; 'numatunectl devices' lists them.", name);
        for (size_t i = json_object_array_length(irqs); i-- > 0;)
                if (!field_is(json_object_array_get_idx(irqs, i), "device", field_text(wanted, "id")))
                        json_object_array_del_idx(irqs, i, 1);
        return 0;
}

int verb_irqs(Ctl *ctl) {
        json_object *device = NULL;

        if (source_fetch(ctl, false) < 0 || (ctl->n_arguments > 0 && keep_one_device(ctl, ctl->arguments[0]) < 0))
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "irqs", NULL });

        output_begin(ctl);
        Table table = table_new(">IRQ ~DEVICE CPUS >RATE STATE ~NAME");
        FIELD_FOREACH(irq, ctl->report, "irqs") {
                if (!field_is(device, "id", field_text(irq, "device")))
                        device = find_device(ctl->report, field_text(irq, "device"));
                table_number(&table, irq, "irq");
                table_cell(&table, "%s", field_text(device, "name"));
                table_cell(&table, "%s", format_cpus(irq, "current", SCRATCH));
                table_cell(&table, "%s", format_rate(irq, "rate", SCRATCH));
                table_state(&table, field_text(irq, "state"));
                table_cell(&table, "%s", field_text(irq, "name"));
        }
        return table_print(&table, "No interrupts are visible.");
}

char *format_memory_by_node(json_object *service, char *buffer, size_t size) {
        buffer[0] = '\0';
        FIELD_FOREACH(usage, field(service, "memory"), "by_node")
                text_append(buffer, size, "%s%s on node %d", buffer[0] ? ", " : "",
                            FORMAT_BYTES(field_int(usage, "bytes")), (int) field_int(usage, "node"));
        return buffer;
}

void add_service_row(Table *table, json_object *service) {
        json_object *memory = field(service, "memory");

        table_cell(table, "%s", field_text(service, "title"));
        table_cell(table, "%s", format_cpus(service, "cpus", SCRATCH));
        table_cell(table, "%s%s%s", field_text(memory, "policy"), field_text(memory, "nodes")[0] ? ":" : "",
                   field_text(memory, "nodes"));
        table_number(table, service, "threads");
        table_cell(table, "%s", format_share(memory, "local_share", SCRATCH));
        if (field_bool(memory, "moving"))
                table_cell(table, "moving %s/%s", FORMAT_BYTES(field_int(memory, "moved_bytes")),
                           FORMAT_BYTES(field_int(memory, "to_move_bytes")));
        else
                table_state(table, field_text(service, "state"));
}

int print_services(json_object *report) {
        Table table = table_new(SERVICE_HEADINGS);
        char memory[1024];

        FIELD_FOREACH(service, report, "services")
                add_service_row(&table, service);
        if (table_print(&table, "There are no service rules.") != EXIT_SUCCESS)
                return EXIT_FAILURE;

        FIELD_FOREACH(service, report, "services") {
                printf("\n%s%s%s\n", tone_on(TONE_HEADING), field_text(service, "title"), tone_off());
                print_folded(TONE_PLAIN, "  ", "%s", field_text(service, "reason"));
                if (format_memory_by_node(service, memory, sizeof(memory))[0])
                        print_folded(TONE_PLAIN, "  memory: ", "%s", memory);
                FIELD_FOREACH(warning, service, "warnings")
                        print_folded(TONE_WARNING, "  warning: ", "%s", field_text(warning, "reason"));
        }
        return EXIT_SUCCESS;
}

int verb_services(Ctl *ctl) {
        if (source_fetch(ctl, true) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "services", NULL });
        output_begin(ctl);
        return print_services(ctl->report);
}

/* `names [devices|services|registered]` */
int verb_names(Ctl *ctl) {
        const char *kind = ctl->n_arguments > 0 ? ctl->arguments[0] : NULL;

        if (source_fetch(ctl, true) < 0)
                return EXIT_FAILURE;
        FIELD_FOREACH(device, ctl->report, "devices")
                if (!kind || streq(kind, "devices"))
                        puts(field_text(device, "name"));
        FIELD_FOREACH(service, ctl->report, "services")
                if (!kind || streq(kind, "services") ||
                    (streq(kind, "registered") && field_bool(service, "registered")))
                        puts(field_text(service, "name"));
        return EXIT_SUCCESS;
}
