/* SPDX-License-Identifier: MIT */
#include "workloads/cgroup.h"
#include "base/text.h"

/* The controller may end above the cgroup. */
static int read_nearest_cpuset(const Kernel *kernel, const char *cgroup, const char *what, Set *ret) {
        char path[PATH_MAX];

        for (FORMAT(path, "%s", cgroup); strlen(path) > 1 && strchr(path, '/'); *strrchr(path, '/') = '\0') {
                int r = kernel_read_list(kernel, ret, "sys/fs/cgroup%s/cpuset.%s.effective", path, what);

                if (r != FACT_ABSENT)
                        return r;
        }
        return FACT_ABSENT;
}

int cgroup_read_cpuset(const Kernel *kernel, const char *cgroup, const char *what, Set *ret) {
        Set own, everything;
        int r = read_nearest_cpuset(kernel, cgroup, what, &own);

        if (r != FACT_FOUND)
                return r;
        r = kernel_read_list(kernel, &everything, "sys/fs/cgroup/cpuset.%s.effective", what);
        if (r < 0)
                return r;
        if (r == FACT_FOUND && set_within(everything, own))
                return FACT_ABSENT;
        *ret = own;
        return FACT_FOUND;
}

int cgroup_read_cpu_time(const Kernel *kernel, const char *cgroup, usec_t *ret) {
        char text[256];
        int r = kernel_read_value(kernel, text, sizeof(text), "sys/fs/cgroup%s/cpu.stat", cgroup);

        if (r == FACT_FOUND)
                *ret = text_value(text, "usage_usec ");
        return r;
}

int cgroup_read_pressure(const Kernel *kernel, const char *cgroup, double *ret) {
        char text[256];
        const char *value;
        int r = kernel_read_value(kernel, text, sizeof(text), "sys/fs/cgroup%s/cpu.pressure", cgroup);

        if (r < 0)
                return r;
        value = startswith(text, "some avg10=");
        if (!value)
                return FACT_ABSENT;
        *ret = strtod(value, NULL) / 100;
        return FACT_FOUND;
}

bool cgroup_next_unit(const char *cgroup, size_t *length, char ret[static NAME_MAX + 1]) {
        const char *name = cgroup + *length + 1;

        /* Below any other unit, the names are chosen by a user's or a container's own manager. */
        if (cgroup[*length] != '/' || (*length > 0 && (*length < 6 || !startswith(cgroup + *length - 6, ".slice"))))
                return false;
        *length += 1 + strcspn(name, "/");
        /* systemd puts "_" before names that a controller's files could have. */
        name += name[0] == '_';
        text_format(ret, NAME_MAX + 1, "%.*s", (int) strcspn(name, "/"), name);
        return strchr(ret, '.');
}

bool cgroup_innermost_unit(const char *cgroup, char ret[static NAME_MAX + 1]) {
        char unit[NAME_MAX + 1];

        ret[0] = '\0';
        for (size_t length = 0; cgroup_next_unit(cgroup, &length, unit);)
                text_format(ret, NAME_MAX + 1, "%s", unit);
        return ret[0];
}
