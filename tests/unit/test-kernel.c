/* SPDX-License-Identifier: MIT */
/* The tree version of kernel/, and those parts of the live one that change nothing. */

#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <poll.h>

#include "kernel/live.h"
#include "test.h"
#include "tree.h"

#define PID 100
#define START 777
#define STATUS "proc/100/task/100/status"
#define NUMA_MAPS "proc/100/numa_maps"

static void add_process(const Kernel *kernel, pid_t pid) {
        char stat[256];

        FORMAT(stat, "%d (x) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 %d 0 0", pid, START);
        tree_put(kernel, stat, "proc/%d/stat", pid);
        tree_put(kernel, stat, "proc/%d/task/%d/stat", pid, pid);
        tree_put(kernel, "Name:\tx\nCpus_allowed_list:\t0-1,2-3,4-5,6-7\n", "proc/%d/task/%d/status", pid, pid);
}

static int set_cpus(const Kernel *kernel, pid_t tid, const char *list) {
        Set cpus = fixture_set(list);

        return thread_set_affinity(kernel, PID, tid, &cpus);
}

static void test_absent_facts_leave_the_output_alone(void **state) {
        Set set = set_of(3);
        char text[8] = "stale";
        long number = 7;

        tree_put(*state, "(null)\n", "odd");
        tree_put(*state, "\n", "empty");
        assert_int_equal(kernel_read_list(*state, &set, "odd"), FACT_ABSENT);
        assert_int_equal(kernel_read_mask(*state, &set, "missing"), FACT_ABSENT);
        assert_set(set, "3");
        assert_int_equal(kernel_read_number(*state, &number, "odd"), FACT_ABSENT);
        assert_int_equal(kernel_read_number(*state, &number, "empty"), FACT_ABSENT);
        assert_int_equal(number, 7);
        assert_int_equal(kernel_read_value(*state, text, sizeof(text), "missing"), FACT_ABSENT);
        assert_string_equal(text, "");
        assert_int_equal(kernel_read_list(*state, &set, "empty"), FACT_FOUND);
        assert_set(set, "");
}

static void test_a_shortage_is_no_absence(void **state) {
        _cleanup_(process_cursor_done) ProcessCursor cursor = PROCESS_CURSOR_CLOSED;
        _cleanup_(kernel_unrefp) Kernel *machine = NULL;
        _cleanup_(strings_done) Strings names = {};
        _cleanup_(pids_done) Pids pids = {};
        char cgroup[PATH_MAX];
        ProcessStat stat;

        add_process(*state, PID);
        assert_int_equal(kernel_open(NULL, &machine), 0);
        spare_descriptors(0);
        assert_int_equal(process_read(*state, PID, &stat), -EMFILE);
        assert_int_equal(process_read_cgroup(*state, PID, cgroup), -EMFILE);
        assert_int_equal(processes_list(*state, &pids), -EMFILE);
        assert_int_equal(process_cursor_next(&cursor, *state, 1, &pids), -EMFILE);
        assert_int_equal(set_cpus(*state, PID, "1"), -EMFILE);
        assert_int_equal(kernel_expand_path(*state, "/proc/*", &names), -EMFILE);
        assert_int_equal(route_find_links(machine, "127.0.0.1", &names), -EMFILE);
}

static void test_a_request_is_cut_to_the_cpuset_and_the_online_cpus(void **state) {
        Set cpus;

        add_process(*state, PID);
        tree_put(*state, "0-4,6-7", "sys/devices/system/cpu/online");
        tree_put(*state, "0::/a.slice/x.service\n", "proc/%d/cgroup", PID);
        tree_put(*state, "0-5", "sys/fs/cgroup/a.slice/cpuset.cpus.effective");

        assert_int_equal(set_cpus(*state, PID, "3-7"), 0);
        assert_int_equal(thread_get_affinity(*state, PID, PID, &cpus), FACT_FOUND);
        assert_set(cpus, "3-4");
        assert_int_equal(set_cpus(*state, PID, "1"), 0);
        assert_int_equal(set_cpus(*state, PID, "5-7"), -EINVAL);
        assert_file(*state, STATUS, "Cpus_allowed_list:\t1\nCpus_requested_list:\t1\nName:\tx");
        assert_int_equal(set_cpus(*state, PID, "4-7"), 0);
        assert_file(*state, STATUS, "Cpus_allowed_list:\t4\nCpus_requested_list:\t4-7\nName:\tx");
}

static void test_a_thread_may_refuse_or_be_gone(void **state) {
        Set cpus;

        add_process(*state, PID);
        tree_put(*state, "1", "proc/%d/task/%d/refuse", PID, PID);
        assert_int_equal(set_cpus(*state, PID, "1"), -EPERM);
        assert_int_equal(thread_get_affinity(*state, PID, PID, &cpus), FACT_FOUND);
        assert_set(cpus, "0-7");
        assert_int_equal(set_cpus(*state, PID + 1, "1"), -ESRCH);
        assert_int_equal(thread_get_affinity(*state, PID, PID + 1, &cpus), FACT_ABSENT);
}

static void test_which_kernels_keep_requests(void **state) {
        static const struct {
                const char *release;
                bool keeps;
        } kernels[] = { { "5.14.0-427.el9", false },
                        { "6.1.0-25-amd64", false },
                        { "6.2.0", true },
                        { "6.12.9+bpo", true },
                        { "10.0.1", true } };

        assert_int_equal(kernel_keeps_affinity_requests(*state), 0);
        FOREACH_ARRAY(kernel, kernels) {
                tree_put(*state, kernel->release, "proc/sys/kernel/osrelease");
                assert_int_equal(kernel_keeps_affinity_requests(*state), kernel->keeps);
        }
}

static void test_a_trees_clocks(void **state) {
        usec_t before = now();

        assert_true(kernel_now(*state) >= before);
        kernel_tree_set_clock(*state, 5);
        assert_int_equal(kernel_now(*state), 5);
        assert_int_equal(kernel_boot_ticks(*state), 0);
        tree_put(*state, "1000.07 3.50\n", "proc/uptime");
        assert_int_equal(kernel_boot_ticks(*state), 100007);
}

static void test_the_cursor_meets_each_process_once_a_round(void **state) {
        _cleanup_(process_cursor_done) ProcessCursor cursor = PROCESS_CURSOR_CLOSED;
        uint64_t before, after;

        tree_put(*state, "", "proc/stat");
        assert_int_equal(processes_read_stamp(*state, &before), FACT_FOUND);
        for (pid_t pid = 1; pid <= 100; pid++)
                tree_put(*state, "", "proc/%d/stat", pid);
        assert_int_equal(processes_read_stamp(*state, &after), FACT_FOUND);
        assert_int_not_equal(before, after);

        for (size_t step = 7; step < 200; step *= 7) {
                _cleanup_(pids_done) Pids pids = {};

                for (size_t limit = step; process_cursor_next(&cursor, *state, step, &pids) == 0; limit += step)
                        assert_int_equal(pids.n, limit);
                assert_int_equal(pids.n, 100);
                FOREACH(pid, pids)
                        assert_int_equal(*pid, pid - pids.items + 1);
        }
}

static void test_the_machine_knows_this_process(void **state) {
        _cleanup_(process_cursor_done) ProcessCursor cursor = PROCESS_CURSOR_CLOSED;
        _cleanup_(kernel_unrefp) Kernel *machine = NULL;
        _cleanup_(pids_done) Pids pids = {};
        pid_t self = getpid();
        ProcessStat stat;
        Set cpus;

        assert_int_equal(kernel_open(NULL, &machine), 0);
        assert_int_equal(process_read(machine, self, &stat), FACT_FOUND);
        assert_in_range(kernel_boot_ticks(machine) - stat.start, 0, USEC_PER_HOUR / USEC_PER_TICK);
        assert_int_equal(thread_get_affinity(machine, self, self, &cpus), FACT_FOUND);
        assert_true(set_has(&cpus, sched_getcpu()));
        assert_int_equal(thread_get_affinity(machine, self, 0, &cpus), FACT_ABSENT);

        while (process_cursor_next(&cursor, machine, 3, &pids) == 0)
                continue;
        assert_non_null(vector_find(&pids, &self, pid_compare));
}

static void put_free_memory(const Kernel *kernel, int node, unsigned kib) {
        char text[64];

        tree_put(kernel, FORMAT(text, "Node %d MemFree: %u kB\n", node, kib), "sys/devices/system/node/node%d/meminfo",
                 node);
}

#define FIXED_MAPPINGS                                                       \
        "1000 default file=/bin/x mapped=9 N0=9 kernelpagesize_kB=4\n"       \
        "2000 bind:0 anon=9 N0=9 kernelpagesize_kB=4\n"                      \
        "3000 default file=/dev/shm/data dirty=9 N0=9 kernelpagesize_kB=4\n" \
        "4000 default file=/anon_hugepage huge anon=1 N0=1 kernelpagesize_kB=2048\n"

static void test_only_private_pages_move(void **state) {
        atomic_bool cancelled = false;
        PageTransfer transfer = { fixture_set("0,2"), set_of(1), .cancelled = &cancelled };

        add_process(*state, PID);
        put_free_memory(*state, 1, 1000);
        tree_put(*state, FIXED_MAPPINGS "5000 default heap anon=35 N0=10 N1=5 N2=20 kernelpagesize_kB=4\n", NUMA_MAPS);

        assert_int_equal(process_move_pages(*state, PID, START + 1, &transfer), 0);
        assert_int_equal(process_move_pages(*state, PID + 1, START, &transfer), 0);
        cancelled = true;
        assert_int_equal(process_move_pages(*state, PID, START, &transfer), -ECANCELED);
        assert_int_equal(transfer.moved_bytes, 0);

        cancelled = false;
        assert_int_equal(process_move_pages(*state, PID, START, &transfer), 0);
        assert_file(*state, NUMA_MAPS, FIXED_MAPPINGS "5000 default heap anon=35 N1=35 kernelpagesize_kB=4");
        assert_int_equal(transfer.moved_bytes, KIB * 4 * 30);
}

static void test_full_nodes_are_passed_over_and_then_end_the_move(void **state) {
        atomic_bool cancelled = false;
        PageTransfer transfer = { set_of(0), fixture_set("1-2"), .cancelled = &cancelled };

        add_process(*state, PID);
        put_free_memory(*state, 1, 8);
        put_free_memory(*state, 2, 50);
        tree_put(*state, "1000 default anon=10 N0=10\n2000 default anon=2 N0=2\n3000 default anon=5 N0=5\n", NUMA_MAPS);
        assert_int_equal(process_move_pages(*state, PID, START, &transfer), -ENOMEM);
        assert_file(*state, NUMA_MAPS,
                    "1000 default anon=10 N2=10\n2000 default anon=2 N1=2\n3000 default anon=5 N0=5");
        assert_int_equal(transfer.moved_bytes, KIB * 4 * 12);
}

static void test_pages_under_a_process_policy_move_only_if_it_is_ours(void **state) {
        _cleanup_free_ PackedSet *node = NULL;
        atomic_bool cancelled = false;
        PageTransfer transfer = { set_of(0), set_of(1), .cancelled = &cancelled };

        add_process(*state, PID);
        put_free_memory(*state, 1, 1000);
        tree_put(*state, "1000 prefer:0 file=/x\n2000 prefer:0 anon=3 N0=2 N2=1\n3000 prefer:2 anon=4 N0=4\n",
                 NUMA_MAPS);
        assert_int_equal(packed_store(&node, set_of(2)), 0);
        assert_int_equal(policies_add(&transfer.ours, POLICY_PREFERRED, node), 0);
        assert_int_equal(process_move_pages(*state, PID, START, &transfer), 0);
        assert_int_equal(transfer.moved_bytes, 0);

        assert_int_equal(packed_store(&node, set_of(0)), 0);
        assert_int_equal(policies_add(&transfer.ours, POLICY_PREFERRED, node), 0);
        assert_int_equal(process_move_pages(*state, PID, START, &transfer), 0);
        assert_file(*state, NUMA_MAPS,
                    "1000 prefer:0 file=/x\n2000 prefer:0 anon=3 N1=2 N2=1\n3000 prefer:2 anon=4 N0=4");
        policies_done(&transfer.ours);
}

static void read_maps(void *kernel) {
        _cleanup_(process_memory_done) ProcessMemory memory = {};

        assert_int_equal(process_read_memory(kernel, PID, &memory), FACT_FOUND);
}

static void move_though_cancelled(void *kernel) {
        atomic_bool cancelled = true;
        PageTransfer transfer = { set_of(0), set_of(1), .cancelled = &cancelled };

        assert_int_equal(process_move_pages(kernel, PID, START, &transfer), -ECANCELED);
}

static void test_a_blocked_process_holds_its_callers(void **state) {
        add_process(*state, PID);
        tree_put(*state, "1000 default anon=1 N0=1\n", NUMA_MAPS);
        tree_assert_blocks(*state, "proc/100/blocked", read_maps, *state);
        tree_assert_blocks(*state, "proc/100/blocked", move_though_cancelled, *state);
}

static void read_queues(void *kernel) {
        _cleanup_(queue_map_done) QueueMap map = {};

        assert_int_equal(netdev_read_queues(kernel, 2, &map), FACT_FOUND);
        assert_int_equal(map.n, 2);
        assert_true(map.items[1].transmit && map.items[1].queue == 3 && map.items[1].irq == 41 &&
                    map.items[1].thread == 900);
}

static void find_route(void *kernel) {
        _cleanup_(strings_done) Strings links = {};

        assert_int_equal(route_find_links(kernel, "default", &links), 0);
        assert_true(links.n == 1 && streq(links.items[0], "eth0"));
}

static void write_attribute(void *kernel) {
        assert_int_equal(netdev_write_attribute(kernel, "eth0", "threaded", "1"), 0);
}

static void read_attribute(void *kernel) {
        char value[8];

        assert_int_equal(netdev_read_attribute(kernel, "eth0", "threaded", value, sizeof(value)), FACT_FOUND);
        assert_string_equal(value, "1");
}

static void test_the_network_lock_holds_its_callers(void **state) {
        static void (*const calls[])(void *) = { read_queues, find_route, write_attribute, read_attribute };

        assert_int_equal(kernel_find_queue_maps(*state), FACT_ABSENT);
        tree_put(*state, "rx 0 40 0\ntx 3 41 900\n", "sys/class/net/.queues/2");
        assert_int_equal(kernel_find_queue_maps(*state), FACT_FOUND);
        tree_put(*state, "eth0 00000000 0100000A 0003 0 0 100 00000000 0 0 0\n", "proc/net/route");
        tree_put(*state, "0", "sys/class/net/eth0/threaded");
        FOREACH_ARRAY(call, calls)
                tree_assert_blocks(*state, "sys/class/net/.locked", *call, *state);
}

static void locate_data(void *kernel) {
        PathLocation location;

        assert_int_equal(kernel_locate_path(kernel, "mnt/nfs/db/data", &location), FACT_FOUND);
        assert_string_equal(location.name, "sda1");
}

static void test_a_hung_folder_holds_only_what_is_below_it(void **state) {
        tree_link(*state, "mnt/nfs/db/data", "/dev/sda1");
        tree_put(*state, "", "mnt/nf/.hung");
        locate_data(*state);
        tree_assert_blocks(*state, "mnt/nfs/.hung", locate_data, *state);
}

static void assert_event(const ProcessEvent *event, ProcessEvent expected) {
        assert_int_equal(event->kind, expected.kind);
        assert_int_equal(event->time, expected.time);
        assert_int_equal(event->pid, expected.pid);
        assert_int_equal(event->tid, expected.tid);
        assert_int_equal(event->parent_pid, expected.parent_pid);
        assert_int_equal(event->parent_tid, expected.parent_tid);
        assert_string_equal(event->name, expected.name);
}

static void test_events_come_through_the_fifo(void **state) {
        static const char lines[] = "1 fork 10 11 2 3\n2 exec 10 10\n3 comm 10 11 a name that is too long\n"
                                    "4 exit 10 11\n5 lost\n6 fork 10\nnonsense\n";
        static const ProcessEvent expected[] = {
                { PROCESS_FORKED, 1, 10, 11, 2, 3 },
                { PROCESS_EXECUTED, 2, 10, 10 },
                { PROCESS_RENAMED, 3, 10, 11, .name = "a name that is " },
                { PROCESS_EXITED, 4, 10, 11 },
                { PROCESS_EVENTS_LOST, 5 },
                { PROCESS_EVENTS_LOST, 6 },
                { PROCESS_EVENTS_LOST, 99 },
        };
        struct pollfd listener = { .events = POLLIN };
        char path[PATH_MAX];
        ProcessEvent event;
        int writer;

        assert_int_equal(process_events_open(*state), -EOPNOTSUPP);
        assert_int_equal(kernel_make_directory(*state, "proc"), 0);
        assert_int_equal(mkfifo(FORMAT(path, "%s/proc/events", kernel_root(*state)), 0600), 0);
        kernel_tree_set_clock(*state, 99);
        listener.fd = process_events_open(*state);
        writer = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        assert_int_equal(write_all(writer, lines, strlen(lines)), 0);
        close(writer);

        FOREACH_ARRAY(next, expected) {
                assert_int_equal(poll(&listener, 1, 0), 1);
                assert_int_equal(process_events_next(*state, listener.fd, &event), 1);
                assert_event(&event, *next);
        }
        assert_int_equal(poll(&listener, 1, 0), 0);
        assert_int_equal(process_events_next(*state, listener.fd, &event), 0);
        process_events_close(*state, listener.fd);
}

static bool parse_raw(struct proc_event raw, unsigned what, ProcessEvent *ret) {
        char datagram[NLMSG_HDRLEN + sizeof(struct cn_msg) + sizeof(raw)] = {};

        raw.what = what;
        raw.timestamp_ns = 5000;
        memcpy(datagram + sizeof(datagram) - sizeof(raw), &raw, sizeof(raw));
        return connector_parse(datagram, sizeof(datagram), ret);
}

/* The connector calls a thread's id its pid, and a process's its tgid. */
static void test_the_connectors_events(void **state) {
        struct proc_event fork = { .event_data.fork = {
                                           .parent_pid = 3, .parent_tgid = 2, .child_pid = 11, .child_tgid = 10 } };
        struct proc_event comm = { .event_data.comm = { .process_pid = 11, .process_tgid = 10, .comm = "worker" } };
        ProcessEvent event;

        assert_true(parse_raw(fork, 0x1, &event));
        assert_event(&event, (ProcessEvent){ PROCESS_FORKED, 5, 10, 11, 2, 3 });
        assert_true(parse_raw(comm, 0x200, &event));
        assert_event(&event, (ProcessEvent){ PROCESS_RENAMED, 5, 10, 11, .name = "worker" });
        assert_true(parse_raw(comm, 0x80000000, &event));
        assert_event(&event, (ProcessEvent){ PROCESS_EXITED, 5, 10, 11 });
        assert_false(parse_raw(comm, 0x4, &event));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                tree_test(test_absent_facts_leave_the_output_alone),
                tree_test(test_a_shortage_is_no_absence),
                tree_test(test_a_request_is_cut_to_the_cpuset_and_the_online_cpus),
                tree_test(test_a_thread_may_refuse_or_be_gone),
                tree_test(test_which_kernels_keep_requests),
                tree_test(test_a_trees_clocks),
                tree_test(test_the_cursor_meets_each_process_once_a_round),
                tree_test(test_the_machine_knows_this_process),
                tree_test(test_only_private_pages_move),
                tree_test(test_full_nodes_are_passed_over_and_then_end_the_move),
                tree_test(test_pages_under_a_process_policy_move_only_if_it_is_ours),
                tree_test(test_a_blocked_process_holds_its_callers),
                tree_test(test_the_network_lock_holds_its_callers),
                tree_test(test_a_hung_folder_holds_only_what_is_below_it),
                tree_test(test_events_come_through_the_fifo),
                tree_test(test_the_connectors_events),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
