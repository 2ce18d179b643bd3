/* SPDX-License-Identifier: MIT */
#include "host/processes.h"
#include "base/affinity.h"
#include "base/text.h"

#define PF_KTHREAD 0x00200000

/* As proc(5) numbers them. */
enum {
        STAT_STATE = 3,
        STAT_PPID,
        STAT_FLAGS = 9,
        STAT_UTIME = 14,
        STAT_CSTIME = 17,
        STAT_START = 22,
        STAT_RSS = 24
};

int stat_parse(const char *text, Stat *ret) {
        /* The name may hold anything, parentheses included. */
        const char *open = strchr(text, '('), *p = strrchr(text, ')');
        Stat stat = { .id = (pid_t) strtol(text, NULL, 10) };
        int number = STAT_STATE;

        if (!open || !p || p < open)
                return -EBADMSG;
        FORMAT(stat.name, "%.*s", (int) (p - open - 1), open + 1);

        for (; number <= STAT_RSS && (p = strchr(p, ' ')); number++) {
                uint64_t value = strtoull(++p, NULL, 10);

                if (number == STAT_STATE) {
                        stat.running = *p == 'R';
                        stat.zombie = *p == 'Z' || *p == 'X';
                } else if (number == STAT_PPID)
                        stat.parent = (pid_t) value;
                else if (number == STAT_FLAGS)
                        stat.kernel = value & PF_KTHREAD;
                else if (number >= STAT_UTIME && number <= STAT_CSTIME)
                        stat.cpu_ticks += value;
                else if (number == STAT_START)
                        stat.start = value;
                else if (number == STAT_RSS)
                        stat.resident = value * (uint64_t) getpagesize();
        }
        if (number <= STAT_START)
                return -EBADMSG;
        *ret = stat;
        return 0;
}

int process_read(const Root *root, pid_t pid, Stat *ret) {
        char text[1024];
        int r = root_read_value(root, text, sizeof(text), "proc/%d/stat", pid);

        return r < 0 ? r : stat_parse(text, ret);
}

int thread_read(const Root *root, pid_t pid, pid_t tid, Stat *ret) {
        char text[1024];
        int r = root_read_value(root, text, sizeof(text), "proc/%d/task/%d/stat", pid, tid);

        return r < 0 ? r : stat_parse(text, ret);
}

int thread_read_affinity(const Root *root, pid_t pid, pid_t tid, Set *ret) {
        char text[SET_TEXT_MAX];
        int r;

        if (root->live)
                return affinity_get(tid, ret);
        r = root_read_value(root, text, sizeof(text), "proc/%d/task/%d/status", pid, tid);
        if (r < 0)
                return r;
        LINE_FOREACH(line, text)
                if (startswith(line, "Cpus_allowed_list:"))
                        return set_parse_list(strip(strchr(line, ':') + 1), ret);
        return -ENODATA;
}

int process_read_cgroup(const Root *root, pid_t pid, char ret[static PATH_MAX]) {
        char text[4 * PATH_MAX];
        int r = root_read_value(root, text, sizeof(text), "proc/%d/cgroup", pid);

        text_format(ret, PATH_MAX, "/");
        LINE_FOREACH(line, text) {
                const char *named = strstr(line, ":name=systemd:/");
                const char *path = named ? strchr(named, '/') : startswith(line, "0::");

                if (path && path[0] == '/' && path[1])
                        text_format(ret, PATH_MAX, "%s", path);
        }
        return r < 0 ? r : 0;
}

uint64_t process_read_footprint(const Root *root, pid_t pid) {
        char status[4096];

        (void) root_read_value(root, status, sizeof(status), "proc/%d/status", pid);
        return (text_value(status, "RssAnon:") + text_value(status, "RssShmem:") +
                text_value(status, "HugetlbPages:")) *
               1024;
}

int pid_compare(const void *a, const void *b) {
        return COMPARE(*(const pid_t *) a, *(const pid_t *) b);
}

static int list_ids(const Root *root, const char *folder, Pids *ret) {
        _cleanup_(closedirp) DIR *directory = NULL;
        int r = root_open_directory(root, &directory, "%s", folder);
        uint64_t id;

        if (r < 0 && r != -ENOENT && r != -ESRCH && r != -EACCES)
                return r;
        DIRECTORY_FOREACH(entry, directory)
                if (parse_unsigned(entry->d_name, INT_MAX, &id) >= 0 && vector_append(ret, (pid_t) id) < 0)
                        return -ENOMEM;
        vector_sort(ret, pid_compare);
        return 0;
}

int processes_list(const Root *root, Pids *ret) {
        return list_ids(root, "proc", ret);
}

int threads_list(const Root *root, pid_t pid, Pids *ret) {
        char folder[32];

        return list_ids(root, FORMAT(folder, "proc/%d/task", pid), ret);
}

void pids_done(Pids *pids) {
        vector_done(pids);
}

int cgroup_read_cpuset(const Root *root, const char *cgroup, const char *what, Set *ret) {
        char path[PATH_MAX];
        Set everything;

        if (root_read_list(root, &everything, "sys/fs/cgroup/cpuset.%s.effective", what) < 0)
                everything = set_range(0, SET_SIZE - 1);
        /* The controller may end above the cgroup. */
        for (FORMAT(path, "%s", cgroup); strlen(path) > 1 && strchr(path, '/'); *strrchr(path, '/') = '\0')
                if (root_read_list(root, ret, "sys/fs/cgroup%s/cpuset.%s.effective", path, what) >= 0)
                        return set_within(everything, *ret) ? -ENOENT : 0;
        return -ENOENT;
}

int cgroup_read_cpu_time(const Root *root, const char *cgroup, uint64_t *ret_usec) {
        char text[256];
        int r = root_read_value(root, text, sizeof(text), "sys/fs/cgroup%s/cpu.stat", cgroup);

        *ret_usec = text_value(text, "usage_usec ");
        return r;
}

double cgroup_read_pressure(const Root *root, const char *cgroup) {
        char text[256];
        const char *value;

        (void) root_read_value(root, text, sizeof(text), "sys/fs/cgroup%s/cpu.pressure", cgroup);
        value = startswith(text, "some avg10=");
        return value ? strtod(value, NULL) / 100 : -1;
}

bool cgroup_contains(const char *outer, const char *inner) {
        const char *rest = startswith(inner, outer);

        return rest && (!*rest || *rest == '/' || streq(outer, "/"));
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
