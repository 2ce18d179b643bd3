/* SPDX-License-Identifier: MIT */
#include <netlink/genl/genl.h>

#include "host/interrupts.h"
#include "host/queues.h"
#include "kernel/live.h"
#include "plan/domain.h"
#include "test.h"
#include "tree.h"
#include "workloads/cgroup.h"

#define CPU_FOLDER "sys/devices/system/cpu"

static void test_queue_names(void **state) {
        static const struct {
                const char *name;
                int index;
                Direction direction;
        } names[] = {
                { "mlx5_comp12@pci:0000:3b:00.0", 12 },
                { "mlx5_async0@pci:0000:3b:00.0", -1 },
                { "mlx5_sf_comp3@pci:0000:3b:00.0", -1 },
                { "mlx4-3@0000:05:00.0", 3 },
                { "mlx4-async@pci:0000:05:00.0", -1 },
                { "i40e-eth0-TxRx-7", 7 },
                { "i40e-0000:31:00.0:fdir-TxRx-0", -1 },
                { "ice-0000:4b:00.0:ctrl-TxRx-0", -1 },
                { "ice-eth0-TxRx-4-5", 4 },
                { "eth0-rx-2", 2, DIRECTION_RX },
                { "eth0-tx-0", 0, DIRECTION_TX },
                { "eth0", -1 },
                { "eth0-Tx-Rx-3", 3 },
                { "ena-mgmnt@pci:0000:00:05.0", -1 },
                { "virtio2-input.1", 1, DIRECTION_RX },
                { "virtio2-output.1", 1, DIRECTION_TX },
                { "virtio2-config", -1 },
                { "vmx1-rxtx-7", 7 },
                { "vmx1-event-8", -1 },
                { "eth0 (queue 3)", 3, DIRECTION_RX },
                { "vif0-q2-tx", 2, DIRECTION_TX },
                { "nvme0q0", -1 },
                { "nvme10q10", 10 },
                { "mana_q5@pci:7870:00:00.0", 5 },
        };

        FOREACH_ARRAY(expected, names) {
                QueueName name = {};

                assert_int_equal(queue_name_parse(expected->name, &name) ? (int) name.index : -1, expected->index);
                assert_int_equal(name.direction, expected->direction);
        }
}

static int add_row(const InterruptRow *row, void *userdata) {
        return strings_addf(userdata, "%u/%ju/%s/%s", row->number, (uintmax_t) row->total, row->chip, row->name);
}

static void test_interrupt_table(void **state) {
        char text[] = "     CPU0  CPU2\nEXT: 1 2\n 3: 1 2 PCI-MSI mlx5_comp0\n 9: 4 5 GICv3 27 Level arch_timer\n"
                      "10: 0 1 IR-PCI-MSI 475136-edge PCIe PME, pciehp\n11: 7\nERR: 0\n";
        _cleanup_(strings_done) Strings rows = {};

        assert_int_equal(interrupt_table_parse(text, add_row, &rows), 0);
        assert_int_equal(rows.n, 3);
        assert_string_equal(rows.items[0], "3/3/PCI-MSI/mlx5_comp0");
        assert_string_equal(rows.items[1], "9/9/GICv3/arch_timer");
        assert_string_equal(rows.items[2], "10/1/IR-PCI-MSI/PCIe PME, pciehp");
}

static void test_counters_wrap_and_restart(void **state) {
        char first[] = "cpu0 0 0 0 100 0 0 0 0\nintr 0 4294967290 500000 7\n",
             second[] = "cpu0 0 0 0 150 0 10 40 0\nintr 0 4 20 7\n";
        _cleanup_(load_done) Load load = {};

        assert_int_equal(load_parse(&load, first, USEC_PER_SEC) ?: load_parse(&load, second, 2 * USEC_PER_SEC), 0);
        assert_int_equal((int) load_of_irq(&load, 0).rate, 10);
        assert_int_equal((int) load_of_irq(&load, 1).rate, 20);
        assert_int_equal((int) load_of_irq(&load, 2).rate, 0);
        assert_int_equal((int) (load_of_cpu(&load, 0) * 100), 50);
}

static void test_stat_with_a_hostile_name(void **state) {
        ProcessStat stat;

        assert_int_equal(
                process_stat_parse("42 (a) R 1 (b) S 7 0 0 0 0 2097152 0 0 0 0 1 2 3 4 0 0 0 0 999 0 5", &stat), 0);
        assert_string_equal(stat.name, "a) R 1 (b");
        assert_int_equal(stat.parent, 7);
        assert_int_equal(stat.start, 999);
        assert_int_equal(stat.cpu_ticks, 10);
        assert_true(stat.kernel);
        assert_int_equal(process_stat_parse("42 (cut) S 7 0", &stat), -EBADMSG);
}

static void test_numa_maps(void **state) {
        Mapping mapping;
        uint64_t bytes;
        int node;

        assert_int_equal(mapping_parse("7f00 prefer (many):0-1 file=/SYSV00\\040(deleted) huge dirty=3 mapmax=4 N1=3 "
                                       "kernelpagesize_kB=2048",
                                       &mapping),
                         0);
        assert_int_equal(mapping.policy, POLICY_PREFERRED_MANY);
        assert_set(mapping.policy_nodes, "0-1");
        assert_true(mapping.huge && mapping.shared && !mapping.anonymous);
        assert_true(mapping_next_node(&mapping, &node, &bytes));
        assert_int_equal(node, 1);
        assert_int_equal(bytes, 6 * MIB);
        assert_false(mapping_next_node(&mapping, &node, &bytes));
}

static void test_units_of_a_cgroup_end_at_the_first_that_is_no_slice(void **state) {
        static const char cgroup[] = "/user.slice/user@1000.service/app.slice/nginx.service";
        char unit[NAME_MAX + 1];
        size_t length = 0;

        assert_true(cgroup_next_unit(cgroup, &length, unit));
        assert_true(cgroup_next_unit(cgroup, &length, unit));
        assert_string_equal(unit, "user@1000.service");
        assert_false(cgroup_next_unit(cgroup, &length, unit));
}

static void add_reply(QueueMap *map, uint8_t command, const uint32_t values[static 4]) {
        struct nl_msg *message = nlmsg_alloc();

        assert_non_null(genlmsg_put(message, 0, 0, 20, 0, 0, command, 1));
        for (int i = 0; i < 4; i++)
                assert_int_equal(nla_put_u32(message, i + 1, values[i]), 0);
        assert_int_equal(queue_map_add(map, nlmsg_hdr(message)), 0);
        nlmsg_free(message);
}

static void test_netlink_joins_queues_to_interrupts(void **state) {
        _cleanup_(queue_map_done) QueueMap map = {};

        add_reply(&map, 10, (uint32_t[]){ 3, 2, 1, 8195 });
        add_reply(&map, 10, (uint32_t[]){ 4, 2, 0, 8196 });
        add_reply(&map, 11, (uint32_t[]){ 2, 8195, 57, 900 });
        assert_int_equal(map.n, 2);
        assert_int_equal(map.items[0].queue, 3);
        assert_true(map.items[0].transmit);
        assert_int_equal(map.items[0].irq, 57);
        assert_int_equal(map.items[0].thread, 900);
        assert_int_equal(map.items[1].irq, 0);
}

/* Two sockets of two CPUs, with the numbers that a Kunpeng 920's firmware gives them. */
static void put_sockets(const Kernel *kernel) {
        tree_put(kernel, "0-3\n", CPU_FOLDER "/online");
        tree_put(kernel, "", "proc/cpuinfo");
        for (int cpu = 0; cpu < 4; cpu++) {
                char mask[8];

                tree_put(kernel, cpu < 2 ? "36\n" : "8442\n", CPU_FOLDER "/cpu%d/topology/physical_package_id", cpu);
                tree_put(kernel, cpu < 2 ? "3\n" : "c\n", CPU_FOLDER "/cpu%d/topology/core_siblings", cpu);
                tree_put(kernel, FORMAT(mask, "%x\n", 1 << cpu), CPU_FOLDER "/cpu%d/topology/thread_siblings", cpu);
        }
}

static void test_sockets_may_have_any_number(void **state) {
        _cleanup_(topology_done) Topology topology = {};

        put_sockets(*state);
        assert_int_equal(topology_read(*state, &topology), 0);
        assert_int_equal(topology.cpus[3].package, 8442);
        assert_set(domains_around(&topology, DOMAIN_SOCKET, set_of(0)), "0-1");
        assert_set(domains_around(&topology, DOMAIN_SOCKET, set_of(3)), "2-3");
        assert_set(domains_around(&topology, DOMAIN_SOCKET, fixture_set("1-2")), "0-3");
}

static void test_the_topology_is_whole_or_fails_when_descriptors_are_short(void **state) {
        int r = 0;

        put_sockets(*state);
        for (int n = 0; n < 12; n++) {
                _cleanup_(topology_done) Topology topology = {};

                spare_descriptors(n);
                r = topology_read(*state, &topology);
                assert_true(r == -EMFILE || (r == 0 && topology.cpus[3].package == 8442));
        }
        assert_int_equal(r, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_queue_names),
                cmocka_unit_test(test_interrupt_table),
                cmocka_unit_test(test_counters_wrap_and_restart),
                cmocka_unit_test(test_stat_with_a_hostile_name),
                cmocka_unit_test(test_numa_maps),
                cmocka_unit_test(test_units_of_a_cgroup_end_at_the_first_that_is_no_slice),
                cmocka_unit_test(test_netlink_joins_queues_to_interrupts),
                tree_test(test_sockets_may_have_any_number),
                tree_test(test_the_topology_is_whole_or_fails_when_descriptors_are_short),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
