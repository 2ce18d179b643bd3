/* SPDX-License-Identifier: MIT */
#include "lists.h"
#include "source.h"

#define MOVES_SHOWN 10

/* What an argument turned out to name. A number can be both an interrupt and a process. */
typedef struct Subjects {
        Doc irqs, devices, services, history;
} Subjects;

static bool service_has_name(json_object *service, const char *name, int64_t pid) {
        const char *unit = field_text(service, "unit");

        FIELD_FOREACH(member, service, "pids")
                if (json_object_get_int64(member) == pid)
                        return true;
        name = ESCAPE(name);
        return field_is(service, "name", name) || field_is(service, "title", name) || streq(unit, name) ||
               streq_ptr(startswith(unit, name), ".service");
}

static bool placement_concerns(json_object *placement, json_object *subject) {
        return field_is(placement, "subject", field_string(subject, "title") ?: field_text(subject, "name")) &&
               field_is(placement, "kind", field(subject, "title") ? "service" : "device");
}

static void add_subject(json_object *report, Doc list, Doc history, json_object *subject) {
        doc_share(list, NULL, subject);
        FIELD_FOREACH(placement, report, "history")
                if (placement_concerns(placement, subject))
                        doc_share(history, NULL, placement);
}

/* A thread's id stands for its process. */
static int64_t process_of(json_object *report, uint64_t id) {
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        char status[4096];

        if (kernel_open(field_string(report, "root"), &kernel) < 0)
                return -1;
        if (kernel_read_value(kernel, status, sizeof(status), "proc/%ju/status", (uintmax_t) id) != FACT_FOUND)
                return kernel_exists(kernel, "proc/%ju", (uintmax_t) id) ? (int64_t) id : -1;
        return (int64_t) (text_value(status, "Tgid:") ?: id);
}

static int64_t find_subjects(json_object *report, const char *name, const Subjects *subjects) {
        uint64_t irq_number = UINT64_MAX, number;
        int64_t pid = -1;
        json_object *owner = NULL;

        (void) parse_unsigned(startswith(name, "irq:") ?: name, INT_MAX, &irq_number);
        if (parse_unsigned(startswith(name, "pid:") ?: name, INT_MAX, &number) >= 0)
                pid = process_of(report, number);

        FIELD_FOREACH(device, report, "devices")
                if (device_has_name(device, name))
                        add_subject(report, subjects->devices, subjects->history, owner = device);
        if (!owner)
                FIELD_FOREACH(irq, report, "irqs")
                        if ((uint64_t) field_int(irq, "irq") == irq_number ||
                            field_is(irq, "name", ESCAPE(startswith(name, "irq:") ?: name))) {
                                doc_share(subjects->irqs, NULL, irq);
                                if (owner != find_device(report, field_text(irq, "device")))
                                        add_subject(report, subjects->devices, subjects->history,
                                                    owner = find_device(report, field_text(irq, "device")));
                        }
        FIELD_FOREACH(service, report, "services")
                if (service_has_name(service, name, pid))
                        add_subject(report, subjects->services, subjects->history, service);
        return pid;
}

static void print_heading(const char *kind, const char *name, const char *state) {
        printf("%s%s %s%s: %s%s%s\n", tone_on(TONE_HEADING), kind, name, tone_off(), tone_on(tone_of_state(state)),
               state, tone_off());
}

static void print_decision(json_object *result, json_object *subject) {
        const char *label = "   Rule: ";
        size_t n_moves = 0;

        print_folded(TONE_PLAIN, "   CPUs: ", "%s", field_string(subject, "cpus") ?: "none; it is left alone");
        print_folded(TONE_PLAIN, "    Why: ", "%s [%s]", field_text(subject, "reason"), field_text(subject, "code"));
        if (field_length(subject, "keys") == 0)
                print_folded(TONE_PLAIN, label, "%s", field_string(subject, "rule") ?: "none, so the defaults apply");
        FIELD_FOREACH(key, subject, "keys")
                print_folded(TONE_PLAIN, TAKE(label, "         "), "%s = %s (%s)", field_text(key, "key"),
                             field_text(key, "value"), field_text(key, "origin"));

        label = "Not CPU: ";
        FIELD_FOREACH(exclusion, subject, "ruled_out")
                print_folded(TONE_PLAIN, TAKE(label, "         "), "%s: %s", field_text(exclusion, "cpus"),
                             field_text(exclusion, "reason"));
        FIELD_FOREACH(warning, subject, "warnings")
                print_folded(TONE_WARNING, "Warning: ", "%s [%s]", field_text(warning, "reason"),
                             field_text(warning, "code"));

        label = "  Moves: ";
        FIELD_FOREACH(placement, result, "history")
                n_moves += placement_concerns(placement, subject);
        if (n_moves == 0)
                print_folded(TONE_PLAIN, label, "none lately");
        FIELD_FOREACH(placement, result, "history") {
                if (!placement_concerns(placement, subject) || n_moves-- > MOVES_SHOWN)
                        continue;
                print_folded(TONE_PLAIN, TAKE(label, "         "), "%s %s",
                             format_time(field_int(placement, "time_usec"), SCRATCH), field_text(placement, "message"));
                if (field_text(placement, "detail")[0])
                        print_folded(TONE_PLAIN, "           ", "%s", field_text(placement, "detail"));
        }
}

static void print_irq(json_object *irq) {
        Set current = field_set(irq, "current");

        print_heading("IRQ", json_object_get_string(field(irq, "irq")), field_text(irq, "state"));
        print_folded(TONE_PLAIN, "   Name: ", "%s",
                     field_text(irq, "name")[0] ? field_text(irq, "name") : "no handler");
        print_folded(TONE_PLAIN, "   CPUs: ", "%s%s%s", field_string(irq, "current") ?: "unknown",
                     field_is(irq, "cpus", field_string(irq, "current")) ? "" : ", but belongs on ",
                     field_is(irq, "cpus", field_string(irq, "current")) ? "" : field_text(irq, "cpus"));
        if (field(irq, "effective"))
                print_folded(TONE_PLAIN, " Served: ", "by CPU %d%s%s%s", (int) field_int(irq, "effective"),
                             field(irq, "rate") ? ", at " : "",
                             field(irq, "rate") ? format_rate(irq, "rate", SCRATCH) : "",
                             set_has(&current, (int) field_int(irq, "effective"))
                                     ? ""
                                     : "; a move takes effect when it next fires");
        print_folded(TONE_PLAIN, "    Why: ", "%s [%s]", field_text(irq, "reason"), field_text(irq, "code"));
}

static void print_device(json_object *result, json_object *device) {
        print_heading("Device", field_text(device, "name"), field_text(device, "state"));
        print_folded(TONE_PLAIN, "     Is: ", "%s, driver %s, node %s", field_text(device, "id"),
                     field_string(device, "driver") ?: "unknown",
                     json_object_get_string(field(device, "node")) ?: "unknown");
        print_folded(TONE_PLAIN, "   IRQs: ", "%d for %d queue%s: %d in place, %d remote, %d kernel-managed",
                     (int) field_int(device, "irqs"), (int) field_int(device, "queues"),
                     plural(field_int(device, "queues")), (int) field_int(device, "placed"),
                     (int) field_int(device, "remote"), (int) field_int(device, "managed"));
        if (field(device, "steering"))
                print_folded(TONE_WARNING, "Warning: ", "%s", field_text(device, "steering"));
        print_decision(result, device);
}

static void print_service(json_object *result, json_object *service) {
        json_object *memory = field(service, "memory");
        char by_node[1024];

        print_heading("Service", field_text(service, "title"), field_text(service, "state"));
        if (field(service, "cgroup"))
                print_folded(TONE_PLAIN, " Cgroup: ", "%s", field_text(service, "cgroup"));
        print_folded(TONE_PLAIN, "Threads: ", "%d, of which %d off its CPUs and %d self-pinned",
                     (int) field_int(service, "threads"), (int) field_int(service, "threads_off_node"),
                     (int) field_int(service, "threads_pinned"));
        format_memory_by_node(service, by_node, sizeof(by_node));
        print_folded(TONE_PLAIN, " Memory: ", "policy %s%s%s%s%s", field_text(memory, "policy"),
                     field_text(memory, "nodes")[0] ? " on node " : "", field_text(memory, "nodes"),
                     by_node[0] ? "; " : "", by_node);
        print_decision(result, service);
}

static void print_subjects(json_object *result) {
        const char *gap = "";

        FIELD_FOREACH(irq, result, "irqs") {
                fputs(TAKE(gap, "\n"), stdout);
                print_irq(irq);
        }
        FIELD_FOREACH(device, result, "devices") {
                fputs(TAKE(gap, "\n"), stdout);
                print_device(result, device);
        }
        FIELD_FOREACH(service, result, "services") {
                fputs(TAKE(gap, "\n"), stdout);
                print_service(result, service);
        }
        if (!gap[0])
                printf("No rule matches process %d, so numatune leaves it alone.\n", (int) field_int(result, "pid"));
}

int verb_explain(Ctl *ctl) {
        _cleanup_(json_object_putp) json_object *result = NULL;
        const char *name = ctl->arguments[0];
        bool failed;

        if (source_fetch(ctl, false) < 0)
                return EXIT_FAILURE;

        Doc doc = doc_new(&failed);
        Subjects subjects = { doc_array(doc, "irqs"), doc_array(doc, "devices"), doc_array(doc, "services"),
                              doc_array(doc, "history") };
        doc_known_int(doc, "pid", find_subjects(ctl->report, name, &subjects));
        if (doc_finish(doc, &result) < 0)
                return log_refusal(EXIT_FAILURE, "Out of memory.");
        if (field_length(result, "devices") + field_length(result, "services") == 0 && !field(result, "pid"))
                return log_refusal(EXIT_FAILURE,
                                   "'%s' is no interrupt, device, service or process here. 'numatunectl irqs', "
                                   "'devices' and 'services' list them.",
                                   name);
        if (ctl->json)
                return print_json(result, NULL);

        output_begin(ctl);
        print_subjects(result);
        return EXIT_SUCCESS;
}
