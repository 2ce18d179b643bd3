/* SPDX-License-Identifier: MIT */
#include "state/state-file.h"
#include "base/log.h"
#include "workloads/units.h"

/* One damaged file must not cost the originals. */
#define STATE_COPY_PATH STATE_DIRECTORY "/state.copy.json"

static const char *const probe_names[] = { [PROBE_MOVABLE] = "movable", [PROBE_IMMOVABLE] = "immovable" };
static const char *const level_names[] = { "default", "none", "wide", "core" };

/* Interrupts are many, so each is a row and not an object. */
enum {
        COLUMN_NUMBER,
        COLUMN_GENERATION,
        COLUMN_DEVICE,
        COLUMN_ORIGINAL,
        COLUMN_PLACED,
        COLUMN_FOREIGN,
        COLUMN_PROBE,
        COLUMN_LEVEL,
        COLUMN_NODE,
        N_COLUMNS
};

static void write_records(Doc doc, const Records *records) {
        Doc irqs = doc_array(doc, "irqs"), devices = doc_array(doc, "devices");

        FOREACH(record, records->irqs) {
                Doc row = doc_array(irqs, NULL);

                doc_int(row, NULL, record->number);
                doc_int(row, NULL, (int64_t) record->generation);
                doc_bytes(row, NULL, record->device);
                doc_packed(row, NULL, record->original);
                doc_packed(row, NULL, record->placed);
                doc_bool(row, NULL, record->foreign);
                doc_bytes(row, NULL, probe_names[record->probe]);
                doc_bytes(row, NULL, record->script.asked ? level_names[record->script.level] : NULL);
                if (record->script.has_node)
                        doc_int(row, NULL, record->script.node);
                else
                        doc_bytes(row, NULL, NULL);
        }
        FOREACH(record, records->devices) {
                Doc device = doc_object(devices, NULL);

                doc_bytes(device, "id", record->id);
                doc_packed(device, "cpus", record->cpus);
                doc_int(device, "queues", record->n_queues);
                doc_bool(device, "spilled", record->spilled);
        }
}

static void write_member(Doc doc, const Members *members, const Member *member) {
        Doc tasks = doc_array(doc, "threads");

        doc_int(doc, "pid", member->stat.id);
        doc_int(doc, "start", (int64_t) member->stat.start);
        doc_bytes(doc, "cgroup", member->cgroup);
        doc_strings(doc, "lineages", &member->lineages, doc_bytes);
        FOREACH(claim, members->claims)
                if (*claim == member->claim)
                        doc_int(doc, "claim", claim - members->claims.items);

        /* The claim tells the rest. */
        FOREACH(task, member->tasks) {
                if (!task->pinned && !task->original)
                        continue;

                Doc entry = doc_object(tasks, NULL);
                doc_int(entry, "tid", task->tid);
                doc_int(entry, "start", (int64_t) task->start);
                doc_bool(entry, "pinned", task->pinned);
                doc_packed(entry, "given", task->given);
                doc_packed(entry, "original", task->original);
        }
}

static void write_members(Doc doc, const Members *members) {
        Doc claims = doc_array(doc, "claims"), processes = doc_array(doc, "processes");

        FOREACH(claim, members->claims) {
                Doc entry = doc_object(claims, NULL), masks = doc_array(entry, "masks");

                doc_bytes(entry, "cgroup", (*claim)->cgroup);
                doc_packed(entry, "original", (*claim)->original);
                FOREACH(mask, (*claim)->masks)
                        doc_packed(masks, NULL, *mask);
        }
        FOREACH(member, members->all)
                write_member(doc_object(processes, NULL), members, *member);
}

static void write_settings(Doc doc, const State *state) {
        Doc knobs = doc_array(doc, "steering"), drop_ins = doc_array(doc, "drop_ins");
        Doc registrations = doc_array(doc, "registrations"), irqbalance = doc_object(doc, "irqbalance");

        FOREACH(knob, state->knobs) {
                Doc entry = doc_object(knobs, NULL);

                doc_bytes(entry, "kind", knob_kind_name(knob->kind));
                doc_int(entry, "ifindex", knob->ifindex);
                doc_int(entry, "number", knob->number);
                doc_int(entry, "start", (int64_t) knob->start);
                doc_bytes(entry, "original", knob->value);
        }
        FOREACH(drop_in, state->drop_ins) {
                Doc entry = doc_object(drop_ins, NULL);

                doc_bytes(entry, "unit", drop_in->unit);
                doc_bytes(entry, "text", drop_in->text);
                doc_packed(entry, "cpus", drop_in->cpus);
                doc_packed(entry, "nodes", drop_in->nodes);
        }
        FOREACH(registration, state->registrations) {
                Doc entry = doc_object(registrations, NULL);

                doc_bytes(entry, "name", registration->rule->name);
                doc_int(entry, "pid", registration->rule->match.pid);
                doc_int(entry, "start", (int64_t) registration->rule->match.pid_start);
                doc_strings(entry, "options", &registration->options, doc_bytes);
        }

        doc_int(irqbalance, "fingerprint", state->irqbalance.fingerprint);
        doc_strings(irqbalance, "arguments", &state->irqbalance.arguments, doc_bytes);
        doc_bytes(irqbalance, "mask", state->irqbalance.mask);
        doc_bytes(irqbalance, "list", state->irqbalance.list);
        doc_bytes(irqbalance, "socket_cpus", state->irqbalance.socket_cpus);
        doc_bytes(irqbalance, "socket_irqs", state->irqbalance.socket_irqs);
        doc_int(irqbalance, "socket_interval_usec", (int64_t) state->irqbalance.socket_interval);
        doc_bytes(irqbalance, "script", state->script);
        doc_bool(irqbalance, "halted", state->halted);
}

int state_serialize(const State *state, json_object **ret) {
        bool failed;
        Doc doc = doc_new(&failed);

        doc_int(doc, "format", STATE_FORMAT);
        doc_bool(doc, "paused", state->paused);
        write_records(doc, &state->records);
        write_members(doc, &state->members);
        write_settings(doc, state);
        return doc_finish(doc, ret);
}

static int read_set(json_object *value, PackedSet **ret) {
        Set set;

        if (!value)
                return 0;
        if (!json_object_is_type(value, json_type_string) || set_parse_list(json_object_get_string(value), &set) < 0)
                return -EBADMSG;
        return packed_store(ret, set);
}

static int read_strings(json_object *object, const char *key, Strings *ret) {
        FIELD_FOREACH(item, object, key) {
                if (!json_object_is_type(item, json_type_string))
                        return -EBADMSG;
                if (strings_add(ret, json_object_get_string(item)) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int find_name(const char *const names[], size_t n, json_object *value) {
        for (size_t i = 0; i < n && json_object_is_type(value, json_type_string); i++)
                if (streq_ptr(names[i], json_object_get_string(value)))
                        return (int) i;
        return 0;
}

static int read_irq(json_object *row, Records *records) {
        json_object *columns[N_COLUMNS];
        IrqRecord *record;
        int64_t number;

        if (!json_object_is_type(row, json_type_array) || json_object_array_length(row) < N_COLUMNS)
                return -EBADMSG;
        for (size_t i = 0; i < N_COLUMNS; i++)
                columns[i] = json_object_array_get_idx(row, i);
        number = json_object_get_int64(columns[COLUMN_NUMBER]);
        if (number < 0 || number > IRQ_NUMBER_MAX || !json_object_is_type(columns[COLUMN_DEVICE], json_type_string) ||
            (records->irqs.n > 0 && number <= records->irqs.items[records->irqs.n - 1].number))
                return -EBADMSG;

        record = vector_push(&records->irqs);
        if (!record)
                return -ENOMEM;
        *record = (IrqRecord){
                .number = number,
                .generation = json_object_get_int64(columns[COLUMN_GENERATION]),
                .original_saved = columns[COLUMN_ORIGINAL],
                .foreign = json_object_get_boolean(columns[COLUMN_FOREIGN]),
                .probe = find_name(probe_names, ELEMENTSOF(probe_names), columns[COLUMN_PROBE]),
                .script = { columns[COLUMN_LEVEL], columns[COLUMN_NODE],
                            find_name(level_names, ELEMENTSOF(level_names), columns[COLUMN_LEVEL]),
                            json_object_get_int(columns[COLUMN_NODE]) },
        };
        if (replace_string(&record->device, json_object_get_string(columns[COLUMN_DEVICE])) < 0)
                return -ENOMEM;
        return read_set(columns[COLUMN_ORIGINAL], &record->original)
                       ?: read_set(columns[COLUMN_PLACED], &record->placed);
}

static int read_device(json_object *entry, Records *records) {
        DeviceRecord *record;

        if (!field_string(entry, "id") ||
            (records->devices.n > 0 &&
             strcmp(field_text(entry, "id"), records->devices.items[records->devices.n - 1].id) <= 0))
                return -EBADMSG;
        record = vector_push(&records->devices);
        if (!record)
                return -ENOMEM;
        record->n_queues = field_int(entry, "queues");
        record->spilled = field_bool(entry, "spilled");
        return replace_string(&record->id, field_text(entry, "id")) ?: read_set(field(entry, "cpus"), &record->cpus);
}

static int read_claim(json_object *entry, Members *members) {
        Set original = field_set(entry, "original");
        Claim *claim = set_empty(original) ? NULL : members_add_claim(members, field_string(entry, "cgroup"), original);

        if (!claim)
                return set_empty(original) ? -EBADMSG : -ENOMEM;
        FIELD_FOREACH(item, entry, "masks") {
                _cleanup_free_ PackedSet *mask = NULL;
                int r = read_set(item, &mask) ?: claim_add(claim, mask);

                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_member(json_object *entry, Members *members) {
        ProcessStat stat = { .id = (pid_t) field_int(entry, "pid"), .start = field_int(entry, "start") };
        uint64_t claim = field_int(entry, "claim");
        Member *member;

        if (stat.id <= 1 || (field(entry, "claim") && claim >= members->claims.n))
                return -EBADMSG;
        member = members_ensure(members, &stat);
        if (!member)
                return -ENOMEM;
        member->claim = field(entry, "claim") ? members->claims.items[claim] : NULL;

        FIELD_FOREACH(thread, entry, "threads") {
                Task *task = member_ensure_task(member, (pid_t) field_int(thread, "tid"), field_int(thread, "start"));
                int r = task ? read_set(field(thread, "given"), &task->given)
                                        ?: read_set(field(thread, "original"), &task->original)
                             : -ENOMEM;

                if (r < 0)
                        return r;
                task->pinned = field_bool(thread, "pinned");
        }
        return replace_string(&member->cgroup, field_text(entry, "cgroup"))
                       ?: read_strings(entry, "lineages", &member->lineages);
}

static int read_knob(json_object *entry, Knobs *knobs) {
        Knob knob = { 0, (int) field_int(entry, "ifindex"), (int) field_int(entry, "number"), field_int(entry, "start"),
                      .saved = true };

        while (knob.kind < N_KNOB_KINDS && !field_is(entry, "kind", knob_kind_name(knob.kind)))
                knob.kind++;
        if (knob.kind == N_KNOB_KINDS || !field_string(entry, "original") ||
            (knobs->n > 0 && knob_compare(&knobs->items[knobs->n - 1], &knob) >= 0))
                return -EBADMSG;
        return vector_append(knobs, knob)
                       ?: replace_string(&knobs->items[knobs->n - 1].value, field_text(entry, "original"));
}

static int read_drop_in(json_object *entry, DropIns *drop_ins) {
        if (!unit_name_valid(field_text(entry, "unit")))
                return -EBADMSG;
        return drop_ins_put(drop_ins, field_text(entry, "unit"), field_text(entry, "text"), field_set(entry, "cpus"),
                            field_set(entry, "nodes"));
}

static int read_registration(json_object *entry, const Topology *topology, State *state) {
        _cleanup_(strings_done) Strings options = {};
        Reason why;
        int r = read_strings(entry, "options", &options)
                        ?: state_register(state, topology, field_text(entry, "name"), (pid_t) field_int(entry, "pid"),
                                          field_int(entry, "start"), &options, &why);

        /* The host may have changed under it; that is no reason to lose the originals. */
        if (r == -EINVAL)
                log_warning("The registration of %s no longer holds: %s", field_text(entry, "name"), why.text);
        return r == -EINVAL ? 0 : r;
}

static int read_irqbalance(json_object *entry, State *state) {
        IrqbalanceRequest *request = &state->irqbalance;

        state->halted = field_bool(entry, "halted");
        request->fingerprint = field_int(entry, "fingerprint");
        request->socket_interval = field_int(entry, "socket_interval_usec");
        if (replace_string(&request->mask, field_string(entry, "mask")) < 0 ||
            replace_string(&request->list, field_string(entry, "list")) < 0 ||
            replace_string(&request->socket_cpus, field_string(entry, "socket_cpus")) < 0 ||
            replace_string(&request->socket_irqs, field_string(entry, "socket_irqs")) < 0 ||
            replace_string(&state->script, field_string(entry, "script")) < 0)
                return -ENOMEM;
        return read_strings(entry, "arguments", &request->arguments);
}

int state_parse(const char *text, const Topology *topology, State *ret) {
        static const char *const arrays[] = { "irqs",     "devices",  "claims",       "processes",
                                              "steering", "drop_ins", "registrations" };
        _cleanup_(json_object_putp) json_object *document = NULL;
        _cleanup_(state_done) State state = {};
        int r = document_parse(text, &document);

        if (r < 0)
                return r;
        if (field_int(document, "format") != STATE_FORMAT)
                return field_int(document, "format") > STATE_FORMAT ? -EPROTONOSUPPORT : -EBADMSG;
        FOREACH_ARRAY(key, arrays)
                if (!json_object_is_type(field(document, *key), json_type_array))
                        return -EBADMSG;

        state.paused = field_bool(document, "paused");
        r = read_irqbalance(field(document, "irqbalance"), &state);
        FIELD_FOREACH(row, document, "irqs")
                r = r ?: read_irq(row, &state.records);
        FIELD_FOREACH(entry, document, "devices")
                r = r ?: read_device(entry, &state.records);
        FIELD_FOREACH(entry, document, "claims")
                r = r ?: read_claim(entry, &state.members);
        FIELD_FOREACH(entry, document, "processes")
                r = r ?: read_member(entry, &state.members);
        FIELD_FOREACH(entry, document, "steering")
                r = r ?: read_knob(entry, &state.knobs);
        FIELD_FOREACH(entry, document, "drop_ins")
                r = r ?: read_drop_in(entry, &state.drop_ins);
        FIELD_FOREACH(entry, document, "registrations")
                r = r ?: read_registration(entry, topology, &state);
        if (r < 0)
                return r;

        state.changed = false;
        *ret = TAKE_STRUCT(state);
        return 0;
}

static void set_aside(const Kernel *kernel, const char *path, int error) {
        _cleanup_close_ int folder = kernel_open_confined(kernel, STATE_DIRECTORY, O_PATH | O_DIRECTORY, 0);
        char name[NAME_MAX];

        FORMAT(name, "%s.%s", last_component(path), error == -EPROTONOSUPPORT ? "newer" : "damaged");
        (void) renameat(folder, last_component(path), folder, name);
        log_warning("%s/%s %s; it is kept as %s.", kernel_root(kernel), path,
                    error == -EPROTONOSUPPORT ? "is from a later version of numatune" : "is damaged", name);
}

int state_load(const Kernel *kernel, const Topology *topology, bool owner, State *ret) {
        static const char *const paths[] = { STATE_PATH, STATE_COPY_PATH };
        bool lost = false;

        FOREACH_ARRAY(path, paths) {
                _cleanup_free_ char *text = NULL;
                int r = kernel_load_file(kernel, &text, "%s", *path);

                if (r >= 0)
                        r = state_parse(text, topology, ret);
                if (r >= 0)
                        ret->changed = path != paths;
                if (r >= 0 || is_shortage(r))
                        return r;
                if (r != -ENOENT && r != -ENOTDIR && owner) {
                        set_aside(kernel, *path, r);
                        lost = true;
                }
        }
        if (lost)
                log_warning("Starting without the earlier state: 'revert' will lead back only to the placements of "
                            "this moment.");
        *ret = (State){};
        return 0;
}

int state_store(State *state, const Kernel *kernel) {
        _cleanup_(json_object_putp) json_object *document = NULL;
        const char *text;
        int r;

        if (!state->changed && !state->records.changed)
                return 0;
        r = state_serialize(state, &document);
        if (r < 0)
                return r;
        text = document_text(document, false);
        if (!text)
                return -ENOMEM;
        r = kernel_replace_file(kernel, STATE_PATH, text);
        if (r < 0)
                return r;
        /* An outdated copy would be worse than none. */
        if (kernel_replace_file(kernel, STATE_COPY_PATH, text) < 0)
                (void) kernel_remove(kernel, STATE_COPY_PATH, 0);

        FOREACH(record, state->records.irqs)
                record->original_saved = record->original;
        FOREACH(knob, state->knobs)
                knob->saved = true;
        state->changed = state->records.changed = false;
        return 0;
}
