/* SPDX-License-Identifier: MIT */
#include "host/interrupts.h"
#include "base/text.h"

#define NAME_SIZE 256

typedef struct Scan {
        const Root *root;
        Inventory *inventory;
} Scan;

void irq_done(Irq *irq) {
        free(irq->name);
        free(irq->affinity);
}

int irq_refresh_affinity(const Root *root, Irq *irq) {
        Set cpus;
        int r = root_read_list(root, &cpus, "proc/irq/%u/smp_affinity_list", irq->number);

        if (r < 0)
                return r;
        if (set_next(&cpus, -1) < 0)
                return -ENODATA;
        if (packed_is(irq->affinity, &cpus))
                return 0;
        return packed_store(&irq->affinity, cpus) < 0 ? -ENOMEM : 1;
}

void irq_refresh_effective(const Root *root, Irq *irq) {
        Set cpus;

        irq->effective = root_read_list(root, &cpus, "proc/irq/%u/effective_affinity_list", irq->number) < 0
                                 ? -1
                                 : set_next(&cpus, -1);
}

static int read_name(const Root *root, unsigned number, char name[static NAME_SIZE]) {
        return root_read_value(root, name, NAME_SIZE, "sys/kernel/irq/%u/actions", number);
}

bool irq_renamed(const Root *root, const Irq *irq) {
        char name[NAME_SIZE];

        return read_name(root, irq->number, name) >= 0 && !streq(name, irq->name);
}

int irq_read_served(const Root *root, const Topology *topology, const Irq *irq, const Set *local, uint32_t *ret_local,
                    uint32_t *ret_remote) {
        char text[4096 + 1], *p = text;
        uint32_t counts[2] = {};
        int r = root_read_value(root, text, sizeof(text), "sys/kernel/irq/%u/per_cpu_count", irq->number);

        if (r <= 0)
                return r < 0 ? r : -ENODATA;
        /* The kernel silently cuts this file at one page. */
        if (r >= 4095)
                return -E2BIG;
        SET_FOREACH(cpu, &topology->possible) {
                uint32_t count = 0;

                for (; is_digit(*p); p++)
                        count = count * 10 + (uint32_t) (*p - '0');
                counts[set_has(local, cpu)] += count;
                if (*p++ != ',')
                        break;
        }
        *ret_local = counts[true];
        *ret_remote = counts[false];
        return 0;
}

static char *next_word(char **p) {
        char *word = *p + strspn(*p, " \t");

        *p = word + strcspn(word, " \t");
        if (**p)
                *(*p)++ = '\0';
        return word;
}

/* Between the chip and the name stand any of "2-edge", "27 Level" and "-event". */
static char *skip_trigger(char *p) {
        for (;;) {
                char *word = p + strspn(p, " \t"), *after = word + strspn(word, DIGITS);
                size_t length = strcspn(word, " \t");

                if (*word && (after == word + length || *after == '-' || (length == 5 && startswith(word, "Level")) ||
                              (length == 4 && startswith(word, "Edge"))))
                        p = word + length;
                else
                        return word;
        }
}

int interrupt_table_parse(char *text, int (*visit)(const InterruptRow *row, void *userdata), void *userdata) {
        size_t n_columns = 0;

        LINE_FOREACH(line, text) {
                InterruptRow row = {};
                uint64_t value;
                size_t column = 0;
                char *p = strchr(line, ':');
                int r;

                if (n_columns == 0) {
                        /* Offline CPUs have no column. */
                        WORD_FOREACH(word, line, WHITESPACE)
                                n_columns += !!startswith(word, "CPU");
                        if (n_columns == 0)
                                return -EBADMSG;
                        continue;
                }
                if (!p)
                        continue;
                *p++ = '\0';
                if (parse_unsigned(strip(line), IRQ_NUMBER_MAX, &value) < 0)
                        continue;
                row.number = value;

                for (; column < n_columns && parse_unsigned(next_word(&p), UINT64_MAX, &value) >= 0; column++)
                        row.total += value;
                if (column < n_columns)
                        continue;
                row.chip = next_word(&p);
                row.name = strip(skip_trigger(p));
                r = visit(&row, userdata);
                if (r < 0)
                        return r;
        }
        return 0;
}

static bool is_per_cpu(unsigned number, const char *chip, const char *name) {
        static const char *const names[] = { "arch_timer", "arm-pmu",     "IPI",       "kvm guest ?timer",
                                             "vgic",       "riscv-timer", "hpet[0-9]*" };

        FOREACH_ARRAY(pattern, names)
                if (glob_matches(*pattern, name))
                        return true;
        return strstr(chip, "percpu") || (number == 0 && streq(name, "timer"));
}

static int add_irq(const Scan *scan, unsigned number, uint64_t generation, const char *chip, const char *name) {
        Irq *irq = vector_push(&scan->inventory->irqs);
        struct stat st;
        int r;

        if (!irq)
                return -ENOMEM;
        *irq = (Irq){ .number = number, .generation = generation, .name = strdup(name), .queue = -1 };
        if (!irq->name)
                return -ENOMEM;
        r = irq_refresh_affinity(scan->root, irq);
        if (r == -ENOMEM)
                return r;
        irq_refresh_effective(scan->root, irq);

        if (is_per_cpu(number, chip, name))
                irq->mobility = MOBILITY_PER_CPU;
        else if (r < 0)
                irq->mobility = MOBILITY_UNKNOWN;
        else if (root_stat(scan->root, &st, "proc/irq/%u/smp_affinity_list", number) >= 0 && !(st.st_mode & S_IWUSR))
                irq->mobility = MOBILITY_MANAGED;
        return 0;
}

static int add_row(const InterruptRow *row, void *userdata) {
        return add_irq(userdata, row->number, 0, row->chip, row->name);
}

static int compare_irqs(const void *a, const void *b) {
        return COMPARE(((const Irq *) a)->number, ((const Irq *) b)->number);
}

int interrupts_read(const Root *root, Inventory *inventory) {
        _cleanup_(closedirp) DIR *directory = NULL;
        _cleanup_free_ char *table = NULL;
        bool xen = root_exists(root, "sys/hypervisor/type");
        Scan scan = { root, inventory };
        int r = root_open_directory(root, &directory, "sys/kernel/irq");

        if (r < 0 && r != -ENOENT && r != -EACCES)
                return r;
        DIRECTORY_FOREACH(entry, directory) {
                char name[NAME_SIZE], chip[64] = "";
                uint64_t number;

                if (parse_unsigned(entry->d_name, IRQ_NUMBER_MAX, &number) < 0)
                        continue;
                (void) read_name(root, number, name);
                if (xen)
                        (void) root_read_value(root, chip, sizeof(chip), "sys/kernel/irq/%s/chip_name", entry->d_name);
                /* sysfs gives each new folder a new inode number. */
                if (add_irq(&scan, number, root->live ? entry->d_ino : 0, chip, name) < 0)
                        return -ENOMEM;
        }

        /* This table costs interrupts times CPUs, so it is only for hosts that have nothing else. */
        if (inventory->irqs.n == 0) {
                r = root_read_text(root, &table, "proc/interrupts");
                if (r >= 0)
                        r = interrupt_table_parse(table, add_row, &scan);
                if (r == -ENOMEM)
                        return r;
        }
        vector_sort(&inventory->irqs, compare_irqs);
        return 0;
}
