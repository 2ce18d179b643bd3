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

static double interval_seconds(const Status *status) {
        return (double) status->interval_usec / 1e6;
}

void reply_write_setup(FILE *file, const Status *status) {
        Set online = {};

        fprintf(file, "SLEEP %.0f ", MAX(interval_seconds(status), 1));
        FOREACH(irq, status->irqbalance.banned_irqs)
                fprintf(file, "IRQ %u LOAD 0 DIFF 0 CLASS 0 ", *irq);
        FOREACH(cpu, status->cpus)
                set_add(&online, cpu->cpu);
        fprintf(file, "BANNED %s", SET_MASK(set_minus(online, unpack(status->irq_cpus))));
}

static int irq_class(const Status *status, const StatusIrq *irq) {
        const StatusDevice *device = status_find_device(status, irq->device);

        if (!device || device->kind == DEVICE_OTHER)
                return CLASS_OTHER;
        return device->kind == DEVICE_NETWORK ? CLASS_ETHERNET : CLASS_STORAGE;
}

/* An interrupt on one CPU is listed under that CPU, and any other under the node of its first. */
static void write_irqs(FILE *file, const Status *status, const Set *cpus, bool single) {
        FOREACH(irq, status->irqs)
                if (set_has(cpus, packed_next(irq->current, -1)) && (packed_single(irq->current) >= 0) == single &&
                    !streq(irq->code, "banned"))
                        fprintf(file, "IRQ %u LOAD 0 DIFF %.0f CLASS %d ", irq->irq,
                                (double) MAX(irq->rate, 0) * interval_seconds(status), irq_class(status, irq));
}

/* The number of the object of that type which the CPU is in. */
static int object_number(const StatusCpu *cpu, int type) {
        const int numbers[] = {
                [OBJECT_CPU] = cpu->cpu,
                [OBJECT_CACHE] = cpu->cache,
                [OBJECT_PACKAGE] = cpu->socket,
                [OBJECT_NODE] = MAX(cpu->node, 0),
        };

        return numbers[type];
}

static void write_objects(FILE *file, const Status *status, int type, Set left) {
        FOREACH(first, status->cpus) {
                int number = object_number(first, type);
                double load = 0;
                Set cpus = {};

                if (!set_has(&left, first->cpu))
                        continue;
                FOREACH(cpu, status->cpus)
                        if (set_has(&left, cpu->cpu) && object_number(cpu, type) == number) {
                                set_add(&cpus, cpu->cpu);
                                load += MAX(cpu->irq_load, 0);
                        }
                left = set_minus(left, cpus);

                fprintf(file, "TYPE %d NUMBER %d LOAD %.0f SAVE_MODE 0 ", type, number,
                        load * interval_seconds(status) * 1e9);
                if (type == OBJECT_NODE || type == OBJECT_CPU)
                        write_irqs(file, status, &cpus, type == OBJECT_CPU);
                if (type > OBJECT_CPU)
                        write_objects(file, status, type - 1, cpus);
        }
}

void reply_write_stats(FILE *file, const Status *status) {
        fprintf(file, "TYPE %d NUMBER -1 LOAD 0 SAVE_MODE 0 ", OBJECT_NODE);
        write_objects(file, status, OBJECT_NODE, unpack(status->irq_cpus));
}
