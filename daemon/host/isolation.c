/* SPDX-License-Identifier: MIT */
#include "host/isolation.h"
#include "base/text.h"

#define PARTITION_DEPTH_MAX 8

static long parse_number(const char **p, int last_cpu) {
        char *end;
        long value;

        if (**p == 'N') {
                (*p)++;
                return last_cpu;
        }
        if (!is_digit(**p))
                return -1;
        value = strtol(*p, &end, 10);
        *p = end;
        return value < SET_SIZE ? value : -1;
}

static long parse_after(const char **p, char sign, int last_cpu, long fallback) {
        if (**p != sign)
                return fallback;
        (*p)++;
        return parse_number(p, last_cpu);
}

int kernel_list_parse(const char *text, int last_cpu, Set *ret) {
        Set set = {};

        for (const char *p = text; *(p += strspn(p, ", \t"));) {
                long first = 0, last = last_cpu, used, group;

                if (strncasecmp(p, "all", 3) == 0)
                        p += 3;
                else {
                        first = parse_number(&p, last_cpu);
                        last = parse_after(&p, '-', last_cpu, first);
                }
                used = parse_after(&p, ':', last_cpu, 1);
                group = parse_after(&p, '/', last_cpu, used == 1 ? 1 : 0);
                if (first < 0 || last < first || used < 0 || group <= 0 || used > group || (*p && !strchr(", \t", *p)))
                        return -EINVAL;
                for (long cpu = first; cpu <= last; cpu++)
                        if ((cpu - first) % group < used)
                                set_add(&set, (int) cpu);
        }
        *ret = set;
        return 0;
}

static void parse_isolcpus(const char *value, int last_cpu, Isolation *isolation) {
        bool flags = false, domain = false;
        Set cpus;

        while (islower((unsigned char) *value) && strchr(value, ',')) {
                flags = true;
                domain |= !!startswith(value, "domain,");
                value = strchr(value, ',') + 1;
        }
        if (kernel_list_parse(value, last_cpu, &cpus) < 0)
                return;
        isolation->isolcpus = set_or(isolation->isolcpus, cpus);
        if (domain || !flags)
                isolation->unscheduled = set_or(isolation->unscheduled, cpus);
}

static int find_partitions(const Kernel *kernel, const char *folder, int depth, Set *isolated);

static int visit_cgroup(const Kernel *kernel, const char *folder, int depth, Set *isolated) {
        char kind[256];
        Set cpus = {};
        int r = kernel_read_value(kernel, kind, sizeof(kind), "%s/cpuset.cpus.partition", folder);

        if (r < 0)
                return r;
        if (streq(kind, "isolated")) {
                r = kernel_read_list(kernel, &cpus, "%s/cpuset.cpus.effective", folder);
                if (r < 0)
                        return r;
                *isolated = set_or(*isolated, cpus);
        } else if (!streq(kind, "root"))
                return 0;
        return find_partitions(kernel, folder, depth, isolated);
}

/* Before Linux 6.7 there is no summary. A partition's parent is a partition, so the walk is short. */
static int find_partitions(const Kernel *kernel, const char *folder, int depth, Set *isolated) {
        _cleanup_(closedirp) DIR *directory = NULL;
        char controllers[256], child[PATH_MAX];
        int r;

        if (depth > PARTITION_DEPTH_MAX)
                return 0;
        r = kernel_read_value(kernel, controllers, sizeof(controllers), "%s/cgroup.subtree_control", folder);
        if (r < 0)
                return r;
        if (r == FACT_FOUND && !strstr(controllers, "cpuset"))
                return 0;

        r = kernel_open_directory(kernel, &directory, "%s", folder);
        if (r < 0)
                return r;
        DIRECTORY_FOREACH(entry, directory) {
                if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
                        continue;
                r = visit_cgroup(kernel, FORMAT(child, "%s/%s", folder, entry->d_name), depth + 1, isolated);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_partitions(const Kernel *kernel, Isolation *isolation) {
        Set summary;
        int r = kernel_read_list(kernel, &summary, "sys/fs/cgroup/cpuset.cpus.isolated");

        if (r < 0)
                return r;
        if (r == FACT_ABSENT)
                return find_partitions(kernel, "sys/fs/cgroup", 0, &isolation->partitions);
        /* The summary also lists isolcpus=, which an irqbalance ban may override. */
        isolation->partitions = set_minus(summary, isolation->unscheduled);
        return 0;
}

static int read_command_line(const Kernel *kernel, int last_cpu, Isolation *isolation) {
        char cmdline[8192];
        int r = kernel_read_value(kernel, cmdline, sizeof(cmdline), "proc/cmdline");

        if (r < 0)
                return r;
        WORD_FOREACH(word, cmdline, WHITESPACE "\"") {
                const char *value;

                if (streq(word, "--"))
                        break;
                if ((value = startswith(word, "isolcpus=")))
                        parse_isolcpus(value, last_cpu, isolation);
                else if ((value = startswith(word, "nohz_full=")) &&
                         !kernel_exists(kernel, "sys/devices/system/cpu/nohz_full"))
                        (void) kernel_list_parse(value, last_cpu, &isolation->nohz_full);
        }
        return 0;
}

int isolation_read(const Kernel *kernel, const Topology *topology, Isolation *ret) {
        Isolation isolation = {};
        Set by_default = {};
        int r;

        r = kernel_read_list(kernel, &isolation.unscheduled, "sys/devices/system/cpu/isolated");
        if (r < 0)
                return r;
        isolation.isolcpus = isolation.unscheduled;
        r = kernel_read_list(kernel, &isolation.nohz_full, "sys/devices/system/cpu/nohz_full");
        if (r < 0)
                return r;
        r = read_command_line(kernel, topology->n_cpus - 1, &isolation);
        if (r < 0)
                return r;

        r = kernel_read_mask(kernel, &by_default, "proc/irq/default_smp_affinity");
        if (r < 0)
                return r;
        if (!set_empty(by_default))
                isolation.outside_default = set_minus(topology->possible, by_default);

        r = read_partitions(kernel, &isolation);
        if (r < 0)
                return r;
        *ret = isolation;
        return 0;
}
