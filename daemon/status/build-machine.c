/* SPDX-License-Identifier: MIT */
/* Nodes, CPUs, what has been reverted by name, and irqbalance's bans. */

#include "status/builder.h"

static int find_memory(const Builder *builder, int node, NodeMemory *ret) {
        const Host *host = &builder->inputs->host;

        if (builder_reads_host(builder))
                return host_peek_memory(host, node, kernel_now(host->kernel), ret);
        *ret = *(host_node_memory(host, node) ?: &(NodeMemory){ .miss_rate = -1 });
        return 0;
}

static int add_node(const Builder *builder, const Node *node, const NodeMemory *memory) {
        const Host *host = &builder->inputs->host;
        StatusNode draft = {
                .node = node->id,
                .has_memory = set_has(&host->topology.memory_nodes, node->id),
                .memory_bytes = memory->total,
                .free_bytes = memory->free,
                .huge_bytes = memory->huge_total,
                .huge_free_bytes = memory->huge_free,
                .numa_miss = memory->misses,
                .numa_miss_rate = memory->miss_rate,
                .foreign_share = memory->foreign_share,
        };
        StatusNode *result;
        int r = list_append(&builder->status->nodes, &status_node_type, &draft);

        if (r < 0)
                return r;
        result = list_last(&builder->status->nodes);
        FOREACH(distance, node->distances)
                if (vector_append(&result->distances, (int) *distance) < 0)
                        return -ENOMEM;
        return packed_store(&result->cpus, node->cpus);
}

static int add_cpus(const Builder *builder) {
        const Host *host = &builder->inputs->host;
        const Topology *topology = &host->topology;
        Status *status = builder->status;
        int r;

        SET_FOREACH(id, &topology->online) {
                const Cpu *cpu = &topology->cpus[id];
                StatusCpu draft = {
                        .cpu = id,
                        .node = cpu->node,
                        .socket = cpu->package,
                        .cache = cpu->cache,
                        .core = cpu->core,
                        .efficiency = cpu->slow,
                        .irq_load = host->load.n_samples > 1 ? load_of_cpu(&host->load, id) : -1,
                };

                r = list_append(&status->cpus, &status_cpu_type, &draft);
                if (r < 0)
                        return r;
        }
        r = packed_store(&status->offline_cpus, set_minus(topology->present, topology->online));
        if (r < 0)
                return r;
        return packed_store(&status->irq_cpus, unpack(builder->plan->usable[true][false]));
}

static int add_bans(const Irqbalance *irqbalance, StatusIrqbalance *result) {
        int r;

        FOREACH(number, irqbalance->flags.banned_irqs)
                if (vector_append(&result->banned_irqs, *number) < 0)
                        return -ENOMEM;
        if (!irqbalance->bans_cpus)
                return 0;
        r = packed_store(&result->banned_cpus, irqbalance->banned_cpus);
        if (r < 0)
                return r;
        return record_set_text(&result->origin, irqbalance->cpus_origin);
}

static int add_reversions(const Builder *builder) {
        const Reversions *reversions = &builder->inputs->undo.reversions;

        FOREACH(reversion, reversions->list) {
                StatusReversion draft = { reversion->kind, reversion->id, reversion->name,
                                          reversion_persists(reversions, reversion) };
                int r = list_append(&builder->status->reverted, &status_reversion_type, &draft);

                if (r < 0)
                        return r;
        }
        return 0;
}

int build_machine(const Builder *builder) {
        int r;

        FOREACH(node, builder->inputs->host.topology.nodes) {
                NodeMemory memory;

                r = find_memory(builder, node->id, &memory);
                if (r < 0)
                        return r;
                r = add_node(builder, node, &memory);
                if (r < 0)
                        return r;
        }
        r = add_cpus(builder);
        if (r < 0)
                return r;
        r = build_restrictions(builder);
        if (r < 0)
                return r;
        r = add_reversions(builder);
        if (r < 0)
                return r;
        return add_bans(&builder->inputs->irqbalance.in_force, &builder->status->irqbalance);
}
