/* SPDX-License-Identifier: MIT */
#include "protocol.h"
#include "base/text.h"

enum {
        OBJECT_CPU,
        OBJECT_CACHE,
        OBJECT_PACKAGE,
        OBJECT_NODE
};
enum {
        CLASS_OTHER = 0,
        CLASS_STORAGE = 2,
        CLASS_ETHERNET = 4
};

/* irqbalance-ui sends doubled blanks, trailing commas, and "NULL" or "NONE" after the numbers. */
static void copy_numbers(const char *text, const char *separators, char value[static REQUEST_MAX]) {
        char copy[REQUEST_MAX];

        WORD_FOREACH(word, FORMAT(copy, "%s", text), separators) {
                if (streq(word, "NULL") || streq(word, "NONE"))
                        break;
                text_append(value, REQUEST_MAX, "%s%s", value[0] ? "," : "", word);
        }
}

void request_parse(const char *text, Request *ret) {
        static const struct {
                const char *prefix, *setting;
        } settings[] = { { "settings sleep", "sleep" }, { "settings ban irqs", "irqs" }, { "settings cpus", "cpus" } };

        ret->kind = startswith(text, "stats")   ? REQUEST_STATS
                    : startswith(text, "setup") ? REQUEST_SETUP
                                                : REQUEST_UNKNOWN;
        ret->setting = NULL;
        ret->value[0] = '\0';
        FOREACH_ARRAY(entry, settings) {
                const char *rest = startswith(text, entry->prefix);

                if (rest && (!*rest || is_blank(*rest)) && strlen(text) < REQUEST_MAX) {
                        ret->kind = REQUEST_SET;
                        ret->setting = entry->setting;
                        copy_numbers(rest, "," WHITESPACE, ret->value);
                }
        }
}

static double interval_seconds(json_object *report) {
        return (double) field_int(report, "interval_usec") / 1e6;
}

void reply_write_setup(FILE *file, json_object *report) {
        Set banned = {}, usable = field_set(report, "irq_cpus");

        fprintf(file, "SLEEP %.0f ", MAX(interval_seconds(report), 1));
        FIELD_FOREACH(irq, field(report, "irqbalance"), "banned_irqs")
                fprintf(file, "IRQ %d LOAD 0 DIFF 0 CLASS 0 ", json_object_get_int(irq));
        FIELD_FOREACH(cpu, report, "cpus")
                set_add(&banned, (int) field_int(cpu, "cpu"));
        fprintf(file, "BANNED %s", SET_MASK(set_minus(banned, usable)));
}

static int irq_class(json_object *report, json_object *irq) {
        FIELD_FOREACH(device, report, "devices")
                if (field_is(device, "id", field_text(irq, "device")))
                        return field_is(device, "kind", "network")   ? CLASS_ETHERNET
                               : field_is(device, "kind", "storage") ? CLASS_STORAGE
                                                                     : CLASS_OTHER;
        return CLASS_OTHER;
}

/* An interrupt on one CPU is listed under that CPU, and any other under the node of its first. */
static void write_irqs(FILE *file, json_object *report, const Set *cpus, bool single) {
        FIELD_FOREACH(irq, report, "irqs") {
                const char *current = field_text(irq, "current");

                if (current[0] && !field_is(irq, "code", "banned") && !strpbrk(current, ",-") == single &&
                    set_has(cpus, (int) strtol(current, NULL, 10)))
                        fprintf(file, "IRQ %d LOAD 0 DIFF %.0f CLASS %d ", (int) field_int(irq, "irq"),
                                field_real(irq, "rate") * interval_seconds(report), irq_class(report, irq));
        }
}

static void write_objects(FILE *file, json_object *report, int type, Set left) {
        static const char *const keys[] = {
                [OBJECT_CPU] = "cpu", [OBJECT_CACHE] = "cache", [OBJECT_PACKAGE] = "socket", [OBJECT_NODE] = "node"
        };

        FIELD_FOREACH(first, report, "cpus") {
                int64_t number = field_int(first, keys[type]);
                double load = 0;
                Set cpus = {};

                if (!set_has(&left, (int) field_int(first, "cpu")))
                        continue;
                FIELD_FOREACH(cpu, report, "cpus")
                        if (set_has(&left, (int) field_int(cpu, "cpu")) && field_int(cpu, keys[type]) == number) {
                                set_add(&cpus, (int) field_int(cpu, "cpu"));
                                load += field_real(cpu, "irq_load");
                        }
                left = set_minus(left, cpus);

                fprintf(file, "TYPE %d NUMBER %d LOAD %.0f SAVE_MODE 0 ", type, (int) number,
                        load * interval_seconds(report) * 1e9);
                if (type == OBJECT_NODE || type == OBJECT_CPU)
                        write_irqs(file, report, &cpus, type == OBJECT_CPU);
                if (type > OBJECT_CPU)
                        write_objects(file, report, type - 1, cpus);
        }
}

void reply_write_stats(FILE *file, json_object *report) {
        fprintf(file, "TYPE %d NUMBER -1 LOAD 0 SAVE_MODE 0 ", OBJECT_NODE);
        write_objects(file, report, OBJECT_NODE, field_set(report, "irq_cpus"));
}
