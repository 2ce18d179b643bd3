/* SPDX-License-Identifier: MIT */
/* explain: where one interrupt, device, service or process is, and why. */

#include "format.h"
#include "json-output.h"
#include "lists.h"
#include "source.h"

#define MOVES_SHOWN 10
#define NO_LABEL "         "

/* What an argument turned out to name. A number can be both an interrupt and a process. */
typedef struct Subjects {
        VECTOR(const StatusIrq *) irqs;
        VECTOR(const StatusDevice *) devices;
        VECTOR(const StatusService *) services;
        pid_t pid; /* or -1 */
} Subjects;

static void subjects_done(Subjects *subjects) {
        vector_done(&subjects->irqs);
        vector_done(&subjects->devices);
        vector_done(&subjects->services);
}

/* A thread's id stands for its process. Returns -1 if the name is no such id. */
static pid_t find_process(const Status *status, const char *name) {
        _cleanup_(kernel_unrefp) Kernel *kernel = NULL;
        char text[4096];
        uint64_t id;

        if (parse_unsigned(startswith(name, "pid:") ?: name, INT_MAX, &id) < 0 ||
            kernel_open(status->root, &kernel) < 0)
                return -1;
        if (kernel_read_value(kernel, text, sizeof(text), "proc/%ju/status", (uintmax_t) id) != FACT_FOUND)
                return kernel_exists(kernel, "proc/%ju", (uintmax_t) id) ? (pid_t) id : -1;
        return (pid_t) (text_value(text, "Tgid:") ?: id);
}

static bool service_has_name(const StatusService *service, const char *name, pid_t pid) {
        const char *unit = service->unit ?: "";

        FOREACH(process, service->pids)
                if (*process == pid)
                        return true;
        return streq(service->name, name) || streq(service->title, name) || streq(unit, name) ||
               streq_ptr(startswith(unit, name), ".service");
}

/* Each interrupt brings its device along. */
static int find_irqs(const Status *status, const char *name, Subjects *subjects) {
        const StatusDevice *previous = NULL;
        uint64_t number = UINT64_MAX;

        name = startswith(name, "irq:") ?: name;
        (void) parse_unsigned(name, INT_MAX, &number);
        FOREACH(irq, status->irqs) {
                const StatusDevice *device;

                if (irq->irq != number && !streq(irq->name, name))
                        continue;
                if (vector_append(&subjects->irqs, irq) < 0)
                        return -ENOMEM;
                device = status_find_device(status, irq->device);
                if (device && device != previous && vector_append(&subjects->devices, device) < 0)
                        return -ENOMEM;
                previous = device;
        }
        return 0;
}

static int find_subjects(const Status *status, const char *name, Subjects *subjects) {
        subjects->pid = find_process(status, name);
        FOREACH(service, status->services)
                if (service_has_name(service, name, subjects->pid) && vector_append(&subjects->services, service) < 0)
                        return -ENOMEM;
        FOREACH(device, status->devices)
                if (device_has_name(device, name) && vector_append(&subjects->devices, device) < 0)
                        return -ENOMEM;
        return subjects->devices.n == 0 ? find_irqs(status, name, subjects) : 0;
}

static bool placement_concerns(const StatusPlacement *placement, SubjectKind kind, const char *subject) {
        return placement->kind == kind && streq(placement->subject, subject);
}

static void share_history(const Ctl *ctl, Doc list, SubjectKind kind, const char *subject) {
        FOREACH(placement, ctl->status->history)
                if (placement_concerns(placement, kind, subject))
                        doc_share_item(list, ctl, history, placement);
}

static int print_subjects_as_json(const Ctl *ctl, const Subjects *subjects) {
        bool failed;
        Doc doc = doc_new(&failed), irqs = doc_array(doc, STATUS_KEY(irqs)),
            devices = doc_array(doc, STATUS_KEY(devices)), services = doc_array(doc, STATUS_KEY(services)),
            history = doc_array(doc, STATUS_KEY(history));

        FOREACH(irq, subjects->irqs)
                doc_share_item(irqs, ctl, irqs, *irq);
        FOREACH(device, subjects->devices) {
                doc_share_item(devices, ctl, devices, *device);
                share_history(ctl, history, SUBJECT_DEVICE, (*device)->name);
        }
        FOREACH(service, subjects->services) {
                doc_share_item(services, ctl, services, *service);
                share_history(ctl, history, SUBJECT_SERVICE, (*service)->title);
        }
        doc_known_int(doc, "pid", subjects->pid);
        return print_doc(doc);
}

static void print_heading(const char *kind, const char *name, PlacementState state) {
        printf("%s%s %s%s: %s%s%s\n", tone_on(TONE_HEADING), kind, name, tone_off(), tone_on(tone_of_state(state)),
               placement_state_name(state), tone_off());
}

static void print_choice(const StatusChoice *choice, const char *code, const char *reason) {
        const char *label = "   Rule: ";

        print_folded(TONE_PLAIN, "   CPUs: ", "%s",
                     choice->cpus ? PACKED_LIST(choice->cpus) : "none; it is left alone");
        print_folded(TONE_PLAIN, "    Why: ", "%s [%s]", reason, code);
        if (choice->keys.n == 0)
                print_folded(TONE_PLAIN, label, "%s", choice->rule ?: "none, so the defaults apply");
        FOREACH(key, choice->keys)
                print_folded(TONE_PLAIN, TAKE(label, NO_LABEL), "%s = %s (%s)", key->key, key->value, key->origin);

        label = "Not CPU: ";
        FOREACH(exclusion, choice->ruled_out)
                print_folded(TONE_PLAIN, TAKE(label, NO_LABEL), "%s: %s", PACKED_LIST(exclusion->cpus),
                             exclusion->reason);
}

static void print_moves(const Status *status, SubjectKind kind, const char *subject) {
        const char *label = "  Moves: ";
        size_t n_left = 0;

        FOREACH(placement, status->history)
                n_left += placement_concerns(placement, kind, subject);
        if (n_left == 0)
                print_folded(TONE_PLAIN, label, "none lately");
        FOREACH(placement, status->history) {
                if (!placement_concerns(placement, kind, subject) || n_left-- > MOVES_SHOWN)
                        continue;
                print_folded(TONE_PLAIN, TAKE(label, NO_LABEL), "%s %s", format_time(placement->time_usec, SCRATCH),
                             placement->message);
                if (placement->detail[0])
                        print_folded(TONE_PLAIN, NO_LABEL "  ", "%s", placement->detail);
        }
}

static void print_irq(const StatusIrq *irq) {
        bool stays = packed_equal(irq->cpus, irq->current);
        char number[16];

        print_heading("IRQ", FORMAT(number, "%u", irq->irq), irq->state);
        print_folded(TONE_PLAIN, "   Name: ", "%s", irq->name[0] ? irq->name : "no handler");
        print_folded(TONE_PLAIN, "   CPUs: ", "%s%s%s", irq->current ? PACKED_LIST(irq->current) : "unknown",
                     stays ? "" : ", but belongs on ", stays ? "" : PACKED_LIST(irq->cpus));
        if (irq->effective >= 0)
                print_folded(TONE_PLAIN, " Served: ", "by CPU %d%s%s%s", irq->effective, irq->rate >= 0 ? ", at " : "",
                             irq->rate >= 0 ? format_rate((double) irq->rate, SCRATCH) : "",
                             packed_has(irq->current, irq->effective) ? ""
                                                                      : "; a move takes effect when it next fires");
        print_folded(TONE_PLAIN, "    Why: ", "%s [%s]", irq->reason, irq->code);
}

static void print_device(const Status *status, const StatusDevice *device) {
        print_heading("Device", device->name, device->state);
        print_folded(TONE_PLAIN, "     Is: ", "%s, driver %s, node %s", device->id, device->driver ?: "unknown",
                     device->node >= 0 ? format_node(device->node, SCRATCH) : "unknown");
        print_folded(TONE_PLAIN, "   IRQs: ", "%u for %u queue%s: %u in place, %u remote, %u kernel-managed",
                     device->irqs, device->queues, plural(device->queues), device->placed, device->remote,
                     device->managed);
        if (device->steering)
                print_folded(TONE_WARNING, "Warning: ", "%s", device->steering);
        print_choice(&device->choice, device->code, device->reason);
        print_moves(status, SUBJECT_DEVICE, device->name);
}

static void print_service(const Status *status, const StatusService *service) {
        const StatusMemory *memory = &service->memory;
        char by_node[1024];

        print_heading("Service", service->title, service->state);
        if (service->cgroup)
                print_folded(TONE_PLAIN, " Cgroup: ", "%s", service->cgroup);
        print_folded(TONE_PLAIN, "Threads: ", "%u, of which %u off its CPUs and %u self-pinned", service->threads,
                     service->threads_off_node, service->threads_pinned);
        format_memory_by_node(memory, by_node, sizeof(by_node));
        print_folded(TONE_PLAIN, " Memory: ", "policy %s%s%s%s%s", memory->policy,
                     packed_empty(memory->nodes) ? "" : " on node ", PACKED_LIST(memory->nodes), by_node[0] ? "; " : "",
                     by_node);
        print_choice(&service->choice, service->code, service->reason);
        FOREACH(warning, service->warnings)
                print_folded(TONE_WARNING, "Warning: ", "%s [%s]", warning->reason, warning->code);
        FOREACH(note, service->notes)
                print_folded(TONE_PLAIN, "   Note: ", "%s [%s]", note->reason, note->code);
        print_moves(status, SUBJECT_SERVICE, service->title);
}

static void print_subjects(const Status *status, const Subjects *subjects) {
        const char *gap = "";

        FOREACH(irq, subjects->irqs) {
                fputs(TAKE(gap, "\n"), stdout);
                print_irq(*irq);
        }
        FOREACH(device, subjects->devices) {
                fputs(TAKE(gap, "\n"), stdout);
                print_device(status, *device);
        }
        FOREACH(service, subjects->services) {
                fputs(TAKE(gap, "\n"), stdout);
                print_service(status, *service);
        }
        if (!gap[0])
                printf("No rule matches process %d, so numatune leaves it alone.\n", subjects->pid);
}

int verb_explain(Ctl *ctl) {
        _cleanup_(subjects_done) Subjects subjects = {};
        const char *name = ctl->arguments[0];

        if (startswith(name, "cpu:"))
                return explain_cpu(ctl, name + strlen("cpu:"));
        if (source_examine(ctl, STATUS_FULL) < 0)
                return EXIT_FAILURE;
        if (find_subjects(ctl->status, ESCAPE(name), &subjects) < 0)
                return log_refusal(EXIT_FAILURE, "Out of memory.");
        if (subjects.devices.n + subjects.services.n == 0 && subjects.pid < 0)
                return log_refusal(EXIT_FAILURE,
                                   "'%s' is no interrupt, device, service or process here. 'numatunectl irqs', "
                                   "'devices' and 'services' list them.",
                                   name);
        if (ctl->json)
                return print_subjects_as_json(ctl, &subjects);

        output_begin(ctl);
        print_subjects(ctl->status, &subjects);
        return EXIT_SUCCESS;
}
