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

/* Before Linux 6.7 there is no summary. A partition's parent is a partition, so the walk is short. */
static int find_partitions(const Root *root, const char *folder, int depth, Set *isolated) {
        _cleanup_(closedirp) DIR *directory = NULL;
        char text[256];

        if (depth > PARTITION_DEPTH_MAX ||
            root_read_value(root, text, sizeof(text), "%s/cgroup.subtree_control", folder) == 0 ||
            (text[0] && !strstr(text, "cpuset")))
                return 0;
        if (root_open_directory(root, &directory, "%s", folder) == -ENOMEM)
                return -ENOMEM;

        DIRECTORY_FOREACH(entry, directory) {
                char child[PATH_MAX];
                Set cpus;

                if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
                        continue;
                FORMAT(child, "%s/%s", folder, entry->d_name);
                (void) root_read_value(root, text, sizeof(text), "%s/cpuset.cpus.partition", child);
                if (streq(text, "isolated") && root_read_list(root, &cpus, "%s/cpuset.cpus.effective", child) >= 0)
                        *isolated = set_or(*isolated, cpus);
                if ((streq(text, "isolated") || streq(text, "root")) &&
                    find_partitions(root, child, depth + 1, isolated) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int isolation_read(const Root *root, const Topology *topology, Isolation *ret) {
        Isolation isolation = {};
        char cmdline[8192];
        Set set;

        (void) root_read_list(root, &isolation.unscheduled, "sys/devices/system/cpu/isolated");
        (void) root_read_list(root, &isolation.nohz_full, "sys/devices/system/cpu/nohz_full");
        isolation.isolcpus = isolation.unscheduled;

        (void) root_read_value(root, cmdline, sizeof(cmdline), "proc/cmdline");
        WORD_FOREACH(word, cmdline, WHITESPACE "\"") {
                const char *value;

                if (streq(word, "--"))
                        break;
                if ((value = startswith(word, "isolcpus=")))
                        parse_isolcpus(value, topology->n_cpus - 1, &isolation);
                else if ((value = startswith(word, "nohz_full=")) &&
                         !root_exists(root, "sys/devices/system/cpu/nohz_full") &&
                         kernel_list_parse(value, topology->n_cpus - 1, &set) >= 0)
                        isolation.nohz_full = set;
        }

        if (root_read_mask(root, &set, "proc/irq/default_smp_affinity") >= 0 && !set_empty(set))
                isolation.outside_default = set_minus(topology->possible, set);

        /* The summary also lists isolcpus=, which an irqbalance ban may override. */
        if (root_read_list(root, &set, "sys/fs/cgroup/cpuset.cpus.isolated") >= 0)
                isolation.partitions = set_minus(set, isolation.unscheduled);
        else if (find_partitions(root, "sys/fs/cgroup", 0, &isolation.partitions) < 0)
                return -ENOMEM;

        *ret = isolation;
        return 0;
}
