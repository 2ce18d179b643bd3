/* SPDX-License-Identifier: MIT */
/* Properties of the planner on seeded random hosts, and its answers to shapes of load. */

#include "plan/irqs.h"
#include "test.h"

#define N_SEEDS 300
#define QUEUES_MAX 1024
#define VECTORS_PER_QUEUE_MAX 2

#define expect(condition, seed)                                      \
        do {                                                         \
                if (!(condition))                                    \
                        fail_msg("seed %u: %s", (seed), #condition); \
        } while (false)

static int pick(unsigned *random, int n) {
        return rand_r(random) % n;
}

static Set pick_cpus(unsigned *random, int n_cpus, int one_in) {
        Set set = {};

        for (int cpu = 0; cpu < n_cpus; cpu++)
                if (pick(random, one_in) == 0)
                        set_add(&set, cpu);
        return set;
}

static void add_random_device(World *world, unsigned *random, int index, char *rules, size_t size) {
        const Topology *topology = &world->host.topology;
        int n_queues = pick(random, 12) == 0 ? 150 : pick(random, 20);
        bool split = pick(random, 2);
        char id[32];
        Device *device = fixture_device(world, FORMAT(id, "0000:%02x:00.0", index),
                                        pick(random, (int) topology->nodes.n + 1) - 1);

        for (int vector = 0; vector <= n_queues * (1 + split); vector++) {
                Set affinity = pick(random, 2) ? topology->online : set_of(pick(random, topology->n_cpus));

                if (vector == 0)
                        fixture_irq(world, device, IRQ_OTHER, -1, DIRECTION_BOTH, affinity);
                else
                        fixture_irq(world, device, IRQ_QUEUE, (vector - 1) / (1 + split),
                                    !split       ? DIRECTION_BOTH
                                    : vector % 2 ? DIRECTION_RX
                                                 : DIRECTION_TX,
                                    affinity);
        }

        static const char *const keys[] = { "cores = 1\nexclusive = yes",
                                            "cores = 2",
                                            "smt = no",
                                            "scope = socket",
                                            "spill = no",
                                            "physcpubind = 0",
                                            "cpunodebind = 0" };
        if (pick(random, 3) == 0)
                text_append(rules, size, "[device %s]\n%s\n", id, keys[pick(random, ELEMENTSOF(keys))]);
}

static void make_random_world(World *world, unsigned *random) {
        char rules[SET_TEXT_MAX];

        fixture_world(world, 1 + pick(random, 4), 1 + pick(random, 2), 1 + pick(random, 6), 1 + pick(random, 2));
        FORMAT(rules, "[daemon]\nbanned-cpus = %s\n", SET_LIST(pick_cpus(random, world->host.topology.n_cpus, 8)));
        world->host.isolation.isolcpus = pick_cpus(random, world->host.topology.n_cpus, 10);
        world->host.isolation.partitions = pick_cpus(random, world->host.topology.n_cpus, 16);
        for (int index = 0, n = 1 + pick(random, 6); index < n; index++)
                add_random_device(world, random, index, rules, sizeof(rules));
        fixture_finish(world, rules);
}

/* `demand` is each interrupt's true share of a CPU; a busier queue interrupts less, as under NAPI. */
static void sample_load(World *world, const float *demand) {
        Load *load = &world->host.load;

        load->irqs.n = load->cpus.n = 0;
        for (int cpu = 0; cpu < world->host.topology.n_cpus; cpu++)
                assert_non_null(vector_push(&load->cpus));
        assert_non_null(vector_push(&load->irqs));
        FOREACH(irq, world->host.inventory.irqs) {
                float share = irq->number < QUEUES_MAX ? demand[irq->number] : 0,
                      *total = &load->cpus.items[packed_next(irq->affinity, -1)].share;

                assert_int_equal(vector_append(&load->irqs, ((IrqLoad){ .rate = share == 0     ? 0
                                                                                : share > 0.5F ? 60
                                                                                               : 8000 })),
                                 0);
                *total = MIN(*total + share, 1);
        }
        load->n_samples++;
}

static unsigned run_pass(World *world, const float *demand) {
        _cleanup_(plan_done) Plan plan = {};

        if (demand)
                sample_load(world, demand);
        assert_int_equal(plan_make(world, demand, &plan), 0);
        return fixture_apply(world, &plan);
}

static void check_no_forbidden_cpu(const World *world, const Plan *plan, unsigned seed) {
        FOREACH(device, plan->devices) {
                const Settings *settings = &world_match(world, device->device)->settings;
                Set forbidden = world->rules.banned_cpus;

                if (settings_has(settings, KEY_PHYSCPUBIND))
                        forbidden = set_or(forbidden, set_range(1, SET_SIZE - 1));
                else
                        forbidden = set_or(forbidden,
                                           set_or(world->host.isolation.isolcpus, world->host.isolation.partitions));
                FOREACH(other, plan->devices)
                        if (other != device && world_match(world, other->device)->settings.exclusive)
                                forbidden = set_or(forbidden, unpack(other->choice.cpus));

                FOREACH(irq, device->device->irqs)
                        if (plan_of_irq(plan, world, *irq)->move_to ||
                            irq_reason_is_placed(plan_of_irq(plan, world, *irq)->reason))
                                expect(!set_overlaps(unpack(plan_irq_cpus(plan, world, *irq)), forbidden), seed);
        }
}

/* The CPUs that may have no vectors left for a queue. An interrupt with several CPUs could be on any of them. */
static Set find_full_cpus(const World *world, const Plan *plan) {
        Set full = {};

        SET_FOREACH(cpu, &world->host.topology.online) {
                int n_vectors = 0;

                FOREACH(irq, world->host.inventory.irqs)
                        n_vectors += packed_has(plan_irq_cpus(plan, world, irq), cpu);
                if (n_vectors + VECTORS_PER_QUEUE_MAX > VECTOR_BUDGET)
                        set_add(&full, cpu);
        }
        return full;
}

/* A full CPU excuses an uneven spread, and only a device whose CPUs are all full may have queues elsewhere. */
static void check_even_and_paired(const World *world, const Plan *plan, unsigned seed) {
        const Topology *topology = &world->host.topology;
        Set full = find_full_cpus(world, plan);
        int on_cpu[64] = {};

        FOREACH(device, plan->devices) {
                Set cpus = unpack(device->choice.cpus);
                int on_core[64] = {}, cpu_of[200] = {}, n_cores = topology_count_cores(topology, cpus);

                FOREACH(irq, device->device->irqs) {
                        int cpu = packed_single(plan_irq_cpus(plan, world, *irq));

                        if ((*irq)->role != IRQ_QUEUE || n_cores == 0)
                                continue;
                        if (plan_of_irq(plan, world, *irq)->reason == REASON_NO_VECTORS) {
                                expect(set_within(cpus, full), seed);
                                continue;
                        }
                        expect(set_has(&cpus, cpu) || (cpu >= 0 && set_within(cpus, full)), seed);
                        expect(++on_cpu[cpu] <= VECTOR_BUDGET, seed);
                        if ((*irq)->direction == DIRECTION_TX)
                                expect(cpu_of[(*irq)->queue] == cpu, seed);
                        else if (!set_overlaps(cpus, full))
                                expect(++on_core[topology->cpus[cpu].core] <=
                                               DIV_ROUND_UP((int) device->n_queues, n_cores),
                                       seed);
                        cpu_of[(*irq)->queue] = cpu;
                }
        }
}

static void test_a_plan_is_lawful_even_and_a_fixed_point(void **state) {
        for (unsigned seed = 0; seed < N_SEEDS; seed++) {
                _cleanup_(world_done) World world;
                _cleanup_(plan_done) Plan plan = {};
                unsigned random = seed;

                make_random_world(&world, &random);
                assert_int_equal(plan_make(&world, false, &plan), 0);
                check_no_forbidden_cpu(&world, &plan, seed);
                check_even_and_paired(&world, &plan, seed);
                fixture_apply(&world, &plan);
                expect(run_pass(&world, NULL) == 0, seed);
        }
}

static void test_under_steady_load_it_settles_lawfully(void **state) {
        for (unsigned seed = 0; seed < N_SEEDS / 3; seed++) {
                _cleanup_(world_done) World world;
                _cleanup_(plan_done) Plan plan = {};
                float demand[QUEUES_MAX] = {};
                unsigned random = seed, late_moves = 0;

                make_random_world(&world, &random);
                for (int i = 0, n = pick(&random, 12); i < n; i++)
                        demand[1 + pick(&random, MIN((int) world.host.inventory.irqs.n, QUEUES_MAX - 1))] =
                                (float) (5 + pick(&random, 70)) / 100;
                for (int pass = 0; pass < 110; pass++)
                        late_moves += run_pass(&world, demand) * (pass >= 40);
                expect(late_moves == 0, seed);
                assert_int_equal(plan_make(&world, false, &plan), 0);
                check_no_forbidden_cpu(&world, &plan, seed);
        }
}

/* One NIC on node 0 of two; queue N has interrupt N + 1. */
static void make_nic(World *world, int cores, int n_queues, const char *rules) {
        fixture_world(world, 2, 1, cores, 1);

        Device *device = fixture_device(world, "0000:01:00.0", 0);
        for (int queue = 0; queue < n_queues; queue++)
                fixture_irq(world, device, IRQ_QUEUE, queue, DIRECTION_BOTH, set_of(queue % cores));
        fixture_finish(world, rules);
        assert_int_equal(run_pass(world, NULL), 0);
}

static int cpu_of_queue(const World *world, int queue) {
        return packed_single(world->host.inventory.irqs.items[queue].affinity);
}

static void test_five_busy_queues_part_within_five_intervals(void **state) {
        _cleanup_(world_done) World world;
        float demand[QUEUES_MAX] = {};
        unsigned n_moves = 0;
        Set used = {};

        make_nic(&world, 8, 40, "");
        for (int queue = 0; queue < 40; queue += 8)
                demand[queue + 1] = 0.15F;
        for (int pass = 0; pass < 5; pass++)
                n_moves += run_pass(&world, demand);
        for (int queue = 0; queue < 40; queue += 8)
                set_add(&used, cpu_of_queue(&world, queue));
        assert_int_equal(set_count(used), 5);
        for (int pass = 0; pass < 80; pass++)
                n_moves += run_pass(&world, demand);
        assert_int_equal(n_moves, 4);
}

static void test_a_queue_that_rarely_interrupts_still_counts(void **state) {
        _cleanup_(world_done) World world;
        float demand[QUEUES_MAX] = { [1] = 0.8F, [5] = 0.15F };

        make_nic(&world, 4, 8, "");
        for (int pass = 0; pass < 5; pass++)
                run_pass(&world, demand);
        assert_int_not_equal(cpu_of_queue(&world, 0), cpu_of_queue(&world, 4));
}

static void test_a_burst_moves_nothing(void **state) {
        _cleanup_(world_done) World world;
        float burst[QUEUES_MAX] = { [1] = 0.4F, [5] = 0.4F }, quiet[QUEUES_MAX] = {};

        make_nic(&world, 4, 8, "");
        for (int pass = 0; pass < 30; pass++)
                assert_int_equal(run_pass(&world, pass % 5 < 2 ? burst : quiet), 0);
}

static void test_a_busy_queue_leaves_an_efficiency_core(void **state) {
        _cleanup_(world_done) World world;
        float demand[QUEUES_MAX] = { [4] = 0.4F };

        make_nic(&world, 4, 4, "");
        world.host.topology.cpus[2].slow = world.host.topology.cpus[3].slow = true;
        for (int pass = 0; pass < 5; pass++)
                run_pass(&world, demand);
        assert_in_range(cpu_of_queue(&world, 3), 0, 1);
}

static int count_spilled(const World *world) {
        int n = 0;

        FOREACH(irq, world->host.inventory.irqs)
                n += packed_single(irq->affinity) >= 2;
        return n;
}

static void test_a_saturated_node_spills_and_takes_back(void **state) {
        float heavy[QUEUES_MAX] = { 0, 0.48F, 0.48F, 0.48F, 0.48F },
              light[QUEUES_MAX] = { 0, 0.05F, 0.05F, 0.05F, 0.05F };

        for (int allowed = false; allowed <= true; allowed++) {
                _cleanup_(world_done) World world;

                make_nic(&world, 2, 4, allowed ? "" : "[device pci:*]\nspill = no");
                for (int pass = 0; pass < 20; pass++)
                        run_pass(&world, heavy);
                assert_int_equal(count_spilled(&world), allowed ? 2 : 0);
                for (int pass = 0; pass < 5; pass++)
                        run_pass(&world, light);
                assert_int_equal(count_spilled(&world), 0);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_plan_is_lawful_even_and_a_fixed_point),
                cmocka_unit_test(test_under_steady_load_it_settles_lawfully),
                cmocka_unit_test(test_five_busy_queues_part_within_five_intervals),
                cmocka_unit_test(test_a_queue_that_rarely_interrupts_still_counts),
                cmocka_unit_test(test_a_burst_moves_nothing),
                cmocka_unit_test(test_a_busy_queue_leaves_an_efficiency_core),
                cmocka_unit_test(test_a_saturated_node_spills_and_takes_back),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
