/* SPDX-License-Identifier: MIT */
/* Prometheus's text format. No label is per interrupt, per CPU or per process, so the number of
 * series does not grow with what the host is doing. */

#include "output.h"
#include "source.h"

#define DEVICES_MAX 128
#define SERVICES_MAX 128

typedef struct Metric {
        const char *name, *help, *key;
        double scale; /* 0 for 1 */
} Metric;

static const Metric summary_metrics[] = {
        { "faults", "Faults that the daemon knows of.", "faults" },
        { "warnings", "Warnings that the daemon knows of.", "warnings" },
        { "remote_interrupts", "Interrupts served outside their device's CPUs.", "remote" },
        { "contested_interrupts", "Interrupts that something else keeps changing.", "contested" },
};

static const Metric counter_metrics[] = {
        { "thread_moves_total", "Threads moved.", "thread_moves" },
        { "refused_writes_total", "Writes that the kernel refused.", "refused_writes" },
        { "pages_moved_total", "Pages moved to another node.", "pages_moved" },
        { "repairs_total", "Passes that moved something in answer to an event.", "repairs" },
        { "repair_seconds_total", "Time from those events to the end of their repairs.", "repair_total_usec", 1e-6 },
};

static const Metric node_metrics[] = {
        { "node_memory_bytes", "The node's memory.", "memory_bytes" },
        { "node_free_bytes", "The node's free memory.", "free_bytes" },
        { "node_huge_bytes", "The node's huge pages.", "huge_bytes" },
        { "node_huge_free_bytes", "The node's free huge pages.", "huge_free_bytes" },
        { "node_numa_misses_total", "Allocations that this node served in another's place.", "numa_miss" },
};

static const Metric device_metrics[] = {
        { "device_interrupts", "The device's interrupts.", "irqs" },
        { "device_remote_interrupts", "Those served outside its CPUs.", "remote" },
        { "device_interrupt_rate_hertz", "How often they fired in the last interval.", "rate" },
        { "device_local_ratio", "The share of them that was served on its node.", "local_share" },
        { "device_moves_total", "Moves of the device's interrupts.", "moves" },
};

static const Metric service_metrics[] = {
        { "service_threads", "Threads that the rule matches.", "threads" },
        { "service_threads_off_node", "Those that can run outside the rule's CPUs.", "threads_off_node" },
};

static void print_header(const char *name, const char *help) {
        printf("# HELP numatune_%s %s\n# TYPE numatune_%s %s\n", name, help, name,
               endswith(name, "_total") ? "counter" : "gauge");
}

static char *quote(const char *text, char buffer[static 2048]) {
        size_t n = 0;

        for (; *text && n < 2040; text++) {
                if (*text == '\\' || *text == '"')
                        buffer[n++] = '\\';
                buffer[n++] = *text;
        }
        buffer[n] = '\0';
        return buffer;
}

#define QUOTE(text) quote((text), (char[2048]){})

static void print_sample(const Metric *metric, const char *labels, json_object *object) {
        if (field(object, metric->key))
                printf("numatune_%s%s %.15g\n", metric->name, labels,
                       field_real(object, metric->key) * (metric->scale > 0 ? metric->scale : 1));
}

static void print_daemon(json_object *report) {
        static const char *const modes[] = { "act", "watch", "paused", "halted", "stopped" };
        json_object *counters = field(report, "counters");
        size_t bad_rules = 0;

        print_header("mode", "What the daemon is doing.");
        FOREACH_ARRAY(mode, modes)
                printf("numatune_mode{mode=\"%s\"} %d\n", *mode, field_is(report, "mode", *mode));
        FIELD_FOREACH(finding, report, "findings")
                bad_rules += field_is(finding, "code", "bad-rule");
        print_header("rule_mistakes", "Mistakes in the rule files.");
        printf("numatune_rule_mistakes %zu\n", bad_rules);
        print_header("report_timestamp_seconds", "When these figures were taken.");
        printf("numatune_report_timestamp_seconds %ju\n", (uintmax_t) (clock_usec(CLOCK_REALTIME) / USEC_PER_SEC));

        FOREACH_ARRAY(metric, summary_metrics) {
                print_header(metric->name, metric->help);
                print_sample(metric, "", field(report, "summary"));
        }
        FOREACH_ARRAY(metric, counter_metrics) {
                print_header(metric->name, metric->help);
                print_sample(metric, "", counters);
        }
        print_header("interrupt_moves_total", "Interrupts moved, by cause.");
        for (Cause cause = 0; cause < N_CAUSES; cause++)
                printf("numatune_interrupt_moves_total{cause=\"%s\"} %jd\n", cause_name(cause),
                       (intmax_t) field_int(field(counters, "irq_moves"), cause_name(cause)));
}

static void print_nodes_and_devices(json_object *report) {
        char labels[4200];

        FOREACH_ARRAY(metric, node_metrics) {
                print_header(metric->name, metric->help);
                FIELD_FOREACH(node, report, "nodes")
                        print_sample(metric, FORMAT(labels, "{node=\"%d\"}", (int) field_int(node, "node")), node);
        }
        FOREACH_ARRAY(metric, device_metrics) {
                size_t n = 0;

                print_header(metric->name, metric->help);
                FIELD_FOREACH(device, report, "devices")
                        if (device_is_notable(device) && n++ < DEVICES_MAX)
                                print_sample(metric,
                                             FORMAT(labels, "{device=\"%s\",address=\"%s\"}",
                                                    QUOTE(field_text(device, "name")), QUOTE(field_text(device, "id"))),
                                             device);
        }
}

/* A rule's instances come and go, so they are added up. */
static double sum_instances(json_object *report, const char *name, const char *key) {
        double sum = 0;

        FIELD_FOREACH(service, report, "services")
                sum += field_is(service, "name", name) ? field_real(service, key) : 0;
        return sum;
}

static int64_t sum_memory(json_object *report, const char *name, int64_t node) {
        int64_t sum = 0;

        FIELD_FOREACH(service, report, "services")
                if (field_is(service, "name", name))
                        FIELD_FOREACH(usage, field(service, "memory"), "by_node")
                                sum += field_int(usage, "node") == node ? field_int(usage, "bytes") : 0;
        return sum;
}

static int print_service_metrics(json_object *report) {
        _cleanup_(strings_done) Strings names = {};

        /* A PID is another name each time. */
        FIELD_FOREACH(service, report, "services")
                if (names.n < SERVICES_MAX &&
                    !(field_bool(service, "registered") && startswith(field_text(service, "name"), "pid-")) &&
                    strings_add_unique(&names, field_text(service, "name")) < 0)
                        return log_oom();

        FOREACH_ARRAY(metric, service_metrics) {
                print_header(metric->name, metric->help);
                FOREACH(name, names)
                        printf("numatune_%s{service=\"%s\"} %.15g\n", metric->name, QUOTE(*name),
                               sum_instances(report, *name, metric->key));
        }
        print_header("service_memory_bytes", "The service's anonymous and shared memory, by node.");
        FOREACH(name, names)
                FIELD_FOREACH(node, report, "nodes")
                        printf("numatune_service_memory_bytes{service=\"%s\",node=\"%d\"} %jd\n", QUOTE(*name),
                               (int) field_int(node, "node"),
                               (intmax_t) sum_memory(report, *name, field_int(node, "node")));
        return 0;
}

int verb_metrics(Ctl *ctl) {
        if (source_fetch(ctl, true) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "mode", "summary", "counters", "nodes", "devices",
                                                                 "services", NULL });
        print_daemon(ctl->report);
        print_nodes_and_devices(ctl->report);
        return print_service_metrics(ctl->report) < 0;
}
