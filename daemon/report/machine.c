/* SPDX-License-Identifier: MIT */
#include "plan/cpus.h"
#include "report/parts.h"

static void report_node(const Host *host, Doc doc, const Node *node) {
        const NodeMemory *memory = host_node_memory(host, node->id) ?: &(NodeMemory){ .miss_rate = -1 };
        Doc distances;

        doc_int(doc, "node", node->id);
        doc_set(doc, "cpus", node->cpus);
        doc_bool(doc, "has_memory", set_has(&host->topology.memory_nodes, node->id));
        doc_int(doc, "memory_bytes", (int64_t) memory->total);
        doc_int(doc, "free_bytes", (int64_t) memory->free);
        doc_int(doc, "huge_bytes", (int64_t) memory->huge_total);
        doc_int(doc, "huge_free_bytes", (int64_t) memory->huge_free);
        doc_int(doc, "numa_miss", (int64_t) memory->misses);
        doc_real(doc, "numa_miss_rate", memory->miss_rate);
        doc_real(doc, "foreign_share", memory->foreign_share);
        distances = doc_array(doc, "distances");
        FOREACH(distance, node->distances)
                doc_int(distances, NULL, *distance);
}

static void report_irqbalance(const Reporter *reporter) {
        const Irqbalance *irqbalance = &reporter->world->irqbalance.in_force;
        Doc doc = doc_object(reporter->root, "irqbalance"), irqs = doc_array(doc, "banned_irqs");

        doc_bytes(doc, "banned_cpus", irqbalance->bans_cpus ? SET_LIST(irqbalance->banned_cpus) : NULL);
        doc_string(doc, "origin", irqbalance->bans_cpus ? irqbalance->cpus_origin : NULL);
        FOREACH(number, irqbalance->flags.banned_irqs)
                doc_int(irqs, NULL, *number);
}

void report_machine(const Reporter *reporter) {
        const Host *host = &reporter->world->host;
        const Topology *topology = &host->topology;
        Doc list = doc_array(reporter->root, "nodes");

        FOREACH(node, topology->nodes)
                report_node(host, doc_object(list, NULL), node);

        list = doc_array(reporter->root, "cpus");
        SET_FOREACH(id, &topology->online) {
                const Cpu *cpu = &topology->cpus[id];
                Doc doc = doc_object(list, NULL);

                doc_int(doc, "cpu", id);
                doc_known_int(doc, "node", cpu->node);
                doc_int(doc, "socket", cpu->package);
                doc_int(doc, "cache", cpu->cache);
                doc_int(doc, "core", cpu->core);
                doc_bool(doc, "efficiency", cpu->slow);
                doc_real(doc, "irq_load", host->load.n_samples > 1 ? load_of_cpu(&host->load, id) : -1);
        }
        doc_set(reporter->root, "offline_cpus", set_minus(topology->present, topology->online));
        doc_set(reporter->root, "irq_cpus", cpus_usable(reporter->world, &(Plan){}, true, &(Choice){}));
        report_irqbalance(reporter);
}
