/* SPDX-License-Identifier: MIT */
#include "base/text.h"
#include "kernel/backend.h"
#include "kernel/process.h"

/* The largest mapping whose page tables are walked only to learn a policy. */
#define PEEKABLE_SIZE (256 * MIB)
/* numa_maps walks the next mapping as soon as a read takes the last byte of a line. A step that reaches the
 * start of " file=" is too short to reach that. */
#define PEEK_STEP 8

/* A program's text is small and has no policy of its own, but a JVM, for one, maps its heap below it. */
static int begins_with_small_file(const Kernel *kernel, pid_t pid) {
        char text[256], *dash;
        uint64_t start;
        int r = kernel_read_value(kernel, text, sizeof(text), "proc/%d/maps", pid);

        if (r != FACT_FOUND)
                return r;
        *strchrnul(text, '\n') = '\0';
        start = strtoull(text, &dash, 16);
        return *dash == '-' && strtoull(dash + 1, NULL, 16) - start <= PEEKABLE_SIZE && strstr(text, " /");
}

/* A mapping with no policy of its own shows that of the thread through which it is read. */
static int peek_thread_policy(const Kernel *kernel, pid_t pid, pid_t tid, Mapping *ret) {
        _cleanup_close_ int fd = kernel_open_file(kernel, "proc/%d/task/%d/numa_maps", pid, tid);
        char text[128] = "";

        if (fd < 0)
                return fact_from_result(fd);
        for (size_t size = 0; !strstr(text, " f"); size += PEEK_STEP) {
                ssize_t n = size + PEEK_STEP < sizeof(text) ? read(fd, text + size, PEEK_STEP) : 0;

                if (n < PEEK_STEP)
                        return n < 0 ? fact_from_result(negative_errno()) : FACT_ABSENT;
        }
        if (mapping_parse(text, ret) < 0)
                return FACT_ABSENT;
        ret->counts = "";
        return FACT_FOUND;
}

int process_peek_policy(const Kernel *kernel, pid_t pid, Mapping *ret) {
        int r = begins_with_small_file(kernel, pid);

        return r <= 0 ? r : peek_thread_policy(kernel, pid, pid, ret);
}

static int find_deviant_thread(const Kernel *kernel, pid_t pid, ProcessMemory *memory) {
        _cleanup_(pids_done) Pids tids = {};
        int r = begins_with_small_file(kernel, pid);

        if (r <= 0)
                return r;
        r = threads_list(kernel, pid, &tids);
        if (r < 0)
                return r;
        FOREACH(tid, tids) {
                r = *tid == pid ? FACT_ABSENT : peek_thread_policy(kernel, pid, *tid, &memory->deviant);
                if (r < 0)
                        return r;
                memory->has_deviant = r == FACT_FOUND && mapping_has_policy(&memory->deviant) &&
                                      !mapping_same_policy(&memory->deviant, &memory->program);
                if (memory->has_deviant)
                        break;
        }
        return 0;
}

/* A program sets no policy on its own text or libraries, so the first of these shows the process's. */
static void find_program(ProcessMemory *memory) {
        for (char *line = memory->numa_maps, *end; *line && !memory->program.file; line = *end ? end + 1 : end) {
                Mapping mapping;
                char ending;

                end = strchrnul(line, '\n');
                ending = TAKE(*end, '\0');
                if (mapping_parse(line, &mapping) >= 0 && (mapping.file || line == memory->numa_maps))
                        memory->program = mapping;
                *end = ending;
        }
        memory->program.counts = "";
}

static int holds_vfio(const Kernel *kernel, pid_t pid) {
        _cleanup_(closedirp) DIR *directory = NULL;
        int r = kernel_open_directory(kernel, &directory, "proc/%d/fd", pid);

        if (r != FACT_FOUND)
                return r;
        DIRECTORY_FOREACH(entry, directory) {
                char target[32] = "";

                if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0 &&
                    (startswith(target, "/dev/vfio/") || streq(target, "/dev/iommu")))
                        return true;
        }
        return false;
}

/* RDMA, io_uring and iommufd count what they pin as VmPin. vfio counts it as VmLck, like mlock(), whose
 * pages can move. */
static int read_sizes(const Kernel *kernel, pid_t pid, ProcessMemory *memory) {
        uint64_t pinned, locked, others;
        char status[4096];
        int r = kernel_read_value(kernel, status, sizeof(status), "proc/%d/status", pid);

        if (r < 0)
                return r;
        pinned = text_value(status, "VmPin:") * KIB;
        locked = text_value(status, "VmLck:") * KIB;
        r = locked > pinned ? holds_vfio(kernel, pid) : false;
        if (r < 0)
                return r;
        if (r > 0)
                pinned = locked;

        /* Whoever has huge or shared pages and a device gives it those. */
        others = (text_value(status, "RssShmem:") + text_value(status, "HugetlbPages:")) * KIB;
        memory->anonymous = text_value(status, "RssAnon:") * KIB;
        footprint_add(&memory->footprint, status);
        memory->pinned = MIN(pinned - MIN(pinned, others), memory->anonymous);
        return 0;
}

int process_load_memory(const Kernel *kernel, pid_t pid, ProcessMemory *ret) {
        _cleanup_(process_memory_done) ProcessMemory memory = {};
        int r;

        r = read_sizes(kernel, pid, &memory);
        if (r < 0)
                return r;
        r = kernel_load_file(kernel, &memory.numa_maps, "proc/%d/numa_maps", pid);
        if (r < 0)
                return r;
        find_program(&memory);
        if (!set_empty(memory.program.policy_nodes) &&
            packed_store(&memory.policy_nodes, memory.program.policy_nodes) < 0)
                return -ENOMEM;
        r = find_deviant_thread(kernel, pid, &memory);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(memory);
        return 0;
}

int process_read_memory(const Kernel *kernel, pid_t pid, ProcessMemory *ret) {
        usec_t before;
        int r;

        await_memory_lock(kernel, pid);
        /* Time that is spent waiting says nothing about what a walk costs. */
        before = clock_usec(CLOCK_THREAD_CPUTIME_ID);
        r = process_load_memory(kernel, pid, ret);
        if (r < 0)
                return fact_from_result(r);
        ret->cost = clock_usec(CLOCK_THREAD_CPUTIME_ID) - before;

        r = kernel->backend->adjust_walk_cost ? kernel->backend->adjust_walk_cost(kernel, pid, &ret->cost) : 0;
        if (r < 0)
                process_memory_done(ret);
        return r < 0 ? r : FACT_FOUND;
}

void process_memory_done(ProcessMemory *memory) {
        free(TAKE_PTR(memory->numa_maps));
        free(TAKE_PTR(memory->policy_nodes));
}

static PageKind kind_of(const Mapping *mapping) {
        if (mapping->huge)
                return PAGES_HUGE;
        if (mapping->anonymous)
                return PAGES_PRIVATE;
        return mapping->shared ? PAGES_SHARED : PAGES_OF_FILE;
}

PageClass mapping_classify(const Mapping *mapping, const ProcessMemory *memory) {
        PageKind kind = kind_of(mapping);

        if (mapping->odd_policy || (mapping_has_policy(mapping) && !mapping_same_policy(mapping, &memory->program)))
                return (PageClass){ kind, UNDER_OWN_POLICY, mapping->policy };
        if (memory->has_deviant)
                return (PageClass){ kind, UNDER_OWN_POLICY, memory->deviant.policy };
        return (PageClass){ kind, mapping_has_policy(mapping) ? UNDER_PROCESS_POLICY : UNDER_NO_POLICY,
                            mapping->policy };
}

bool pages_are_placed(PageClass class, const PackedSet *policy_nodes, const Policies *ours) {
        if (class.scope != UNDER_PROCESS_POLICY)
                return class.scope == UNDER_OWN_POLICY;
        /* A binding holds until the process ends, whoever set it. */
        return class.policy == POLICY_BIND || !policies_contain(ours, class.policy, policy_nodes);
}
