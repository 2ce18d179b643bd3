/* SPDX-License-Identifier: MIT */
#include "fixture.h"

#define must(condition) ((condition) ? (void) 0 : abort())

Set fixture_set(const char *list) {
        Set set;

        must(set_parse_list(list, &set) >= 0);
        return set;
}

void fixture_topology(Topology *topology, int n_nodes, int nodes_per_socket, int cores_per_node, int threads) {
        int per_node = cores_per_node * threads;

        *topology =
                (Topology){ .n_cpus = n_nodes * per_node, .cpus = calloc((size_t) n_nodes * per_node, sizeof(Cpu)) };
        must(topology->cpus);
        topology->possible = topology->present = topology->online = set_range(0, topology->n_cpus - 1);
        topology->node_ids = topology->possible_nodes = topology->memory_nodes = set_range(0, n_nodes - 1);
        for (int cpu = 0; cpu < topology->n_cpus; cpu++) {
                int node = cpu / per_node, core = cpu - cpu % threads;

                topology->cpus[cpu] =
                        (Cpu){ node, node / nodes_per_socket, core, node * per_node, core + (cpu + 1) % threads };
        }
        for (int id = 0; id < n_nodes; id++) {
                must(vector_append(&topology->nodes,
                                   ((Node){ id, set_range(id * per_node, (id + 1) * per_node - 1) })) >= 0);
                for (int other = 0; other < n_nodes; other++)
                        must(vector_append(&topology->nodes.items[id].distances,
                                           other == id ? 10
                                           : other / nodes_per_socket == id / nodes_per_socket
                                                   ? 12
                                                   : 30 + abs(other - id)) >= 0);
        }
}

void fixture_world(World *world, int n_nodes, int nodes_per_socket, int cores_per_node, int threads) {
        *world = WORLD_CLOSED;
        /* The folder of descriptors stands for a tree with nothing in it. */
        must(kernel_open("/proc/self/fdinfo", &world->host.kernel) >= 0);
        fixture_topology(&world->host.topology, n_nodes, nodes_per_socket, cores_per_node, threads);
        world->roster.unpinned = world->host.topology.online;
}

Device *fixture_device(World *world, const char *id, int node) {
        Device *device = malloc(sizeof(Device));

        must(device);
        *device = (Device){ strdup(id), strdup(id), NULL, DEVICE_NETWORK, true, node, world->host.inventory.devices.n };
        must(vector_append(&world->host.inventory.devices, device) >= 0);
        return device;
}

void fixture_irq(World *world, Device *device, IrqRole role, int queue, Direction direction, Set affinity) {
        Irq *irq = vector_push(&world->host.inventory.irqs);

        must(irq);
        *irq = (Irq){
                world->host.inventory.irqs.n, 0, strdup("vector"), device, role, direction, queue, .effective = -1
        };
        must(packed_store(&irq->affinity, affinity) >= 0);
}

void fixture_finish(World *world, const char *rules) {
        _cleanup_free_ char *text = strdup(rules);
        Host *host = &world->host;
        IdSpaces spaces = topology_id_spaces(&host->topology);

        FOREACH(irq, host->inventory.irqs)
                must(vector_append(&irq->device->irqs, irq) >= 0);
        must(text && rule_set_from_text("test.conf", text, &spaces, &world->rules) >= 0);
        FOREACH(message, world->rules.mistakes.messages)
                puts(*message);
        must(world->rules.mistakes.n == 0);
        must(records_sync(&world->state.records, &host->inventory) >= 0 &&
             device_matches_build(host, &world->rules, &world->matches) >= 0);
        records_observe(&world->state.records, &host->inventory, 1, INTERVAL_DEFAULT);
}

unsigned fixture_apply(World *world, const Plan *plan) {
        Records *records = &world->state.records;
        unsigned n_moved = 0;

        FOREACH(irq, world->host.inventory.irqs) {
                const IrqPlan *entry = plan_of_irq(plan, world, irq);
                IrqRecord *record = world_record(world, irq);

                if (entry->move_to) {
                        plan_note_move(plan, world, &plan->devices.items[irq->device->index], irq,
                                       packed_single(irq->affinity), record);
                        must(packed_copy(&irq->affinity, entry->move_to) >= 0);
                        n_moved++;
                }
                if (irq_reason_is_placed(entry->reason))
                        must(packed_copy(&record->placed, irq->affinity) >= 0);
                record->foreign = entry->reason == REASON_FOREIGN;
        }
        FOREACH(device, plan->devices) {
                DeviceRecord *record = records_device(records, device->device->id);

                must(packed_copy(&record->cpus, device->choice.cpus) >= 0);
                record->n_queues = device->n_queues;
                record->spilled = device->spill;
                record->spill_streak = device->spill_streak;
        }
        if (plan->strain.n > 0)
                records->strain.n = 0;
        FOREACH(strain, plan->strain)
                must(vector_append(&records->strain, *strain) >= 0);
        records_observe(records, &world->host.inventory, 1, INTERVAL_DEFAULT);
        return n_moved;
}
