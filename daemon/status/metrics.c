/* SPDX-License-Identifier: MIT */
/* No label is per interrupt, per CPU or per process, so the number of series does not grow with what the host is
 * doing. */

#include "status/metrics.h"
#include "base/text.h"
#include "status/fields.h"

#define DEVICES_LISTED_MAX 128
#define RULES_LISTED_MAX 128
#define LABEL_MAX 2048
/* Of findings that are not about a service: the devices, and a few for the nodes and the daemon. */
#define SUBJECTS_LISTED_MAX (DEVICES_LISTED_MAX + 32)
#define SUBJECT_LENGTH_MAX 255
#define OTHER_SUBJECTS "(other)"

typedef struct Writer {
        FILE *file;
        const Status *status;
        const char *rules[RULES_LISTED_MAX]; /* the names of those that are listed */
        size_t n_rules;
        const char *subjects[SUBJECTS_LISTED_MAX];
        size_t n_subjects;
} Writer;

/* Writes the samples of a field that lies `offset` bytes into each record of its kind. */
typedef void (*SampleWriter)(const Writer *writer, const Field *field, size_t offset);

/* Within each kind of record, metrics come in this order. */
typedef enum MetricGroup {
        GROUP_GAUGES,
        GROUP_COUNTERS,
        GROUP_BREAKDOWNS,
        N_GROUPS,
} MetricGroup;

static bool is_counter(const char *name) {
        return endswith(name, "_total");
}

static MetricGroup group_of(const Field *field) {
        if (field->kind == FIELD_LIST || field->kind == FIELD_COUNTS)
                return GROUP_BREAKDOWNS;
        return is_counter(field->metric) ? GROUP_COUNTERS : GROUP_GAUGES;
}

static char *quote(const char *text, char buffer[static LABEL_MAX]) {
        size_t n = 0;

        for (; *text && n < LABEL_MAX - 8; text++) {
                if (*text == '\\' || *text == '"')
                        buffer[n++] = '\\';
                buffer[n++] = *text;
        }
        buffer[n] = '\0';
        return buffer;
}

#define QUOTE(text) quote((text), (char[LABEL_MAX]){})

static const void *value_at(const void *record, size_t offset) {
        return (const char *) record + offset;
}

static void write_header(const Writer *writer, const char *name, const char *help) {
        fprintf(writer->file, "# HELP numatune_%s %s\n# TYPE numatune_%s %s\n", name, help, name,
                is_counter(name) ? "counter" : "gauge");
}

static void write_sample(const Writer *writer, const Field *field, const char *labels, double number) {
        fprintf(writer->file, "numatune_%s%s %.15g\n", field->metric, labels,
                field->divisor > 0 ? number / field->divisor : number);
}

static void write_if_known(const Writer *writer, const Field *field, const char *labels, const void *value) {
        if (field_is_known(field, value))
                write_sample(writer, field, labels, field_number(field, value));
}

static void write_host_samples(const Writer *writer, const Field *field, size_t offset) {
        const void *value = value_at(writer->status, offset);

        if (field->kind != FIELD_COUNTS) {
                write_if_known(writer, field, "", value);
                return;
        }
        FOREACH(entry, *(const StatusCounts *) value)
                fprintf(writer->file, "numatune_%s{cause=\"%s\"} %ju\n", field->metric, QUOTE(entry->name),
                        (uintmax_t) entry->count);
}

static void write_node_samples(const Writer *writer, const Field *field, size_t offset) {
        char labels[32];

        FOREACH(node, writer->status->nodes)
                write_if_known(writer, field, FORMAT(labels, "{node=\"%d\"}", node->node), value_at(node, offset));
}

static void write_device_samples(const Writer *writer, const Field *field, size_t offset) {
        char labels[2 * LABEL_MAX + 32];
        size_t n = 0;

        FOREACH(device, writer->status->devices)
                if (status_device_is_notable(device) && n++ < DEVICES_LISTED_MAX) {
                        FORMAT(labels, "{device=\"%s\",address=\"%s\"}", QUOTE(device->name), QUOTE(device->id));
                        write_if_known(writer, field, labels, value_at(device, offset));
                }
}

static uint64_t sum_memory(const Status *status, const char *rule, int node) {
        uint64_t sum = 0;

        FOREACH(service, status->services)
                if (streq(service->name, rule))
                        FOREACH(usage, service->memory.by_node)
                                sum += usage->node == node ? usage->bytes : 0;
        return sum;
}

/* A rule's workloads come and go, so they are added up. */
static void write_rule_samples(const Writer *writer, const Field *field, size_t offset, const char *rule) {
        char labels[LABEL_MAX + 32];
        double sum = 0;

        if (field->type == &status_memory_usage_type) {
                FOREACH(node, writer->status->nodes)
                        fprintf(writer->file, "numatune_%s{service=\"%s\",node=\"%d\"} %ju\n", field->metric,
                                QUOTE(rule), node->node, (uintmax_t) sum_memory(writer->status, rule, node->node));
                return;
        }
        FOREACH(service, writer->status->services)
                if (streq(service->name, rule) && field_is_known(field, value_at(service, offset)))
                        sum += field_number(field, value_at(service, offset));
        write_sample(writer, field, FORMAT(labels, "{service=\"%s\"}", QUOTE(rule)), sum);
}

static void write_service_samples(const Writer *writer, const Field *field, size_t offset) {
        for (size_t i = 0; i < writer->n_rules; i++)
                write_rule_samples(writer, field, offset, writer->rules[i]);
}

static bool lists_name(const char *const names[], size_t n, const char *name) {
        for (size_t i = 0; i < n; i++)
                if (streq(names[i], name))
                        return true;
        return false;
}

static void write_totals_samples(const Writer *writer, const Field *field, size_t offset) {
        char labels[LABEL_MAX + 32];

        FOREACH(totals, writer->status->service_totals)
                if (lists_name(writer->rules, writer->n_rules, totals->name))
                        write_if_known(writer, field, FORMAT(labels, "{service=\"%s\"}", QUOTE(totals->name)),
                                       value_at(totals, offset));
}

static void write_group(const Writer *writer, const RecordType *type, size_t offset, MetricGroup group,
                        SampleWriter write_samples) {
        RECORD_FOREACH_FIELD(field, type)
                if (field->kind == FIELD_RECORD)
                        write_group(writer, field->type, offset + field->offset, group, write_samples);
                else if (field->metric && group_of(field) == group) {
                        write_header(writer, field->metric, field->help);
                        write_samples(writer, field, offset + field->offset);
                }
}

static void write_fields(const Writer *writer, const RecordType *type, SampleWriter write_samples) {
        for (MetricGroup group = 0; group < N_GROUPS; group++)
                write_group(writer, type, 0, group, write_samples);
}

/* These are no plain copies of a field. */
static void write_derived(const Writer *writer, usec_t time) {
        static const Mode modes[] = { MODE_ACTING, MODE_WATCHING, MODE_PAUSED, MODE_HALTED, MODE_NO_DAEMON };
        size_t n_mistakes = 0;

        write_header(writer, "mode", "What the daemon is doing.");
        FOREACH_ARRAY(mode, modes)
                fprintf(writer->file, "numatune_mode{mode=\"%s\"} %d\n", mode_name(*mode),
                        streq(mode_name(*mode), mode_name(writer->status->mode)));

        FOREACH(finding, writer->status->findings)
                n_mistakes += streq(finding->code, "bad-rule");
        write_header(writer, "rule_mistakes", "Mistakes in the rule files.");
        fprintf(writer->file, "numatune_rule_mistakes %zu\n", n_mistakes);

        write_header(writer, "report_timestamp_seconds", "When these figures were taken.");
        fprintf(writer->file, "numatune_report_timestamp_seconds %ju\n", (uintmax_t) (time / USEC_PER_SEC));
}

/* A service goes by its rule's name. What is past the bounds shares one subject, so the series still add up. */
static const char *label_subject(Writer *writer, const StatusFinding *finding) {
        if (finding->rule)
                return lists_name(writer->rules, writer->n_rules, finding->rule) ? finding->rule : OTHER_SUBJECTS;
        if (lists_name(writer->subjects, writer->n_subjects, finding->subject))
                return finding->subject;
        if (writer->n_subjects == SUBJECTS_LISTED_MAX || strlen(finding->subject) > SUBJECT_LENGTH_MAX)
                return OTHER_SUBJECTS;
        return writer->subjects[writer->n_subjects++] = finding->subject;
}

static int compare_labels(const void *a, const void *b) {
        const StatusFinding *x = a, *y = b;
        int order = strcmp(x->code, y->code) ?: strcmp(x->subject, y->subject);

        return order != 0 ? order : COMPARE(x->severity, y->severity);
}

static int write_findings(Writer *writer) {
        StatusFindings labels = {}; /* It borrows the texts. */

        FOREACH(finding, writer->status->findings) {
                StatusFinding label = { finding->severity, finding->code, label_subject(writer, finding) };

                if (vector_append(&labels, label) < 0) {
                        vector_done(&labels);
                        return -ENOMEM;
                }
        }
        vector_sort(&labels, compare_labels);

        write_header(writer, "finding", "How many faults or warnings have this code and subject.");
        for (size_t i = 0, n; i < labels.n; i += n) {
                const StatusFinding *label = &labels.items[i];

                for (n = 1; i + n < labels.n && compare_labels(label, label + n) == 0;)
                        n++;
                fprintf(writer->file, "numatune_finding{code=\"%s\",subject=\"%s\",severity=\"%s\"} %zu\n",
                        QUOTE(label->code), QUOTE(label->subject), severity_name(label->severity), n);
        }
        vector_done(&labels);

        write_header(writer, "accepted_warnings", "Warnings that 'accept' names, and that are not counted.");
        fprintf(writer->file, "numatune_accepted_warnings %zu\n", writer->status->accepted.n);
        return 0;
}

static void list_rule(Writer *writer, const StatusService *service) {
        /* Each registered PID has a name of its own, and would leave a new series behind. */
        if (writer->n_rules == RULES_LISTED_MAX || (service->registered && startswith(service->name, "pid-")))
                return;
        if (!lists_name(writer->rules, writer->n_rules, service->name))
                writer->rules[writer->n_rules++] = service->name;
}

int status_write_metrics(const Status *status, usec_t time, FILE *file) {
        Writer writer = { file, status };

        FOREACH(service, status->services)
                list_rule(&writer, service);
        write_derived(&writer, time);
        write_fields(&writer, &status_type, write_host_samples);
        write_fields(&writer, &status_node_type, write_node_samples);
        write_fields(&writer, &status_device_type, write_device_samples);
        write_fields(&writer, &status_service_type, write_service_samples);
        write_fields(&writer, &status_totals_type, write_totals_samples);
        return write_findings(&writer);
}
