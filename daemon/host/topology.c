/* SPDX-License-Identifier: MIT */
/* hwloc describes sockets, caches and cores. Nodes come from sysfs itself, because hwloc hides some
 * of them and lends CPUs to those that have none. */

#include <hwloc.h>

#include "base/text.h"
#include "host/topology.h"

#define CPU_DIR "sys/devices/system/cpu"
#define NODE_DIR "sys/devices/system/node"
#define LOCAL_DISTANCE 10
#define REMOTE_DISTANCE 20
/* Favoured cores turbo a few percent higher than their peers; that makes no second kind. */
#define SLOW_BELOW 0.85

DEFINE_CLEANUP(hwloc_topology_t, hwloc_topology_destroy)

/* Changes the environment only the first time, which is before any thread starts. */
static int ensure_variable(const char *name, const char *value) {
        if (streq_ptr(getenv(name), value))
                return 0;
        return (value ? setenv(name, value, 1) : unsetenv(name)) < 0 ? -ENOMEM : 0;
}

static int load_hwloc(const Root *root, hwloc_topology_t *ret) {
        _cleanup_(hwloc_topology_destroyp) hwloc_topology_t hwloc = NULL;

        /* Other backends would run on every CPU in turn, and look past the root. */
        if (ensure_variable("HWLOC_COMPONENTS", "linux,stop") < 0 ||
            ensure_variable("HWLOC_PLUGINS_PATH", "/dev/null") < 0 || ensure_variable("HWLOC_HIDE_ERRORS", "2") < 0 ||
            ensure_variable("HWLOC_FSROOT", isempty(root->path) ? NULL : root->path) < 0 ||
            hwloc_topology_init(&hwloc) < 0)
                return -ENOMEM;

        hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                                HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS);
        hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_L1CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
        if (hwloc_topology_load(hwloc) < 0)
                return negative_errno();
        *ret = TAKE_PTR(hwloc);
        return 0;
}

static Set online_part(const Topology *topology, hwloc_const_bitmap_t bitmap) {
        Set set = {};

        for (int cpu = hwloc_bitmap_first(bitmap); cpu >= 0 && cpu < topology->n_cpus;
             cpu = hwloc_bitmap_next(bitmap, cpu))
                set_add(&set, cpu);
        return set_and(set, topology->online);
}

static void describe_cpu(Topology *topology, hwloc_obj_t pu) {
        int id = (int) pu->os_index;
        Cpu *cpu = &topology->cpus[id];
        bool cached = false;

        for (hwloc_obj_t above = pu->parent; above; above = above->parent) {
                Set cpus = online_part(topology, above->cpuset);

                if (above->type == HWLOC_OBJ_CORE) {
                        cpu->core = set_first(cpus);
                        cpu->sibling = set_next(&cpus, id) >= 0 ? set_next(&cpus, id) : cpu->core;
                } else if (hwloc_obj_type_is_dcache(above->type)) {
                        cpu->cache = set_first(cpus);
                        cached = true;
                } else if (above->type == HWLOC_OBJ_PACKAGE) {
                        cpu->package =
                                (int) (above->os_index == HWLOC_UNKNOWN_INDEX ? above->logical_index : above->os_index);
                        if (!cached)
                                cpu->cache = set_first(cpus);
                }
        }
}

static double kind_speed(hwloc_topology_t hwloc, int kind, hwloc_bitmap_t cpus) {
        struct hwloc_info_s *infos;
        unsigned n_infos;
        double speed = 0;

        if (hwloc_cpukinds_get_info(hwloc, kind, cpus, NULL, &n_infos, &infos, 0) < 0)
                return 0;
        for (unsigned i = 0; i < n_infos; i++)
                if (streq(infos[i].name, "FrequencyMaxMHz") || streq(infos[i].name, "LinuxCapacity"))
                        speed = (speed > 0 ? speed : 1) * strtod(infos[i].value, NULL);
        return speed;
}

static int mark_slow_cpus(Topology *topology, hwloc_topology_t hwloc) {
        int n_kinds = hwloc_cpukinds_get_nr(hwloc, 0);
        hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
        double fastest = 0;

        if (!bitmap)
                return -ENOMEM;
        for (int kind = 0; kind < n_kinds; kind++)
                fastest = MAX(fastest, kind_speed(hwloc, kind, bitmap));
        for (int kind = 0; kind < n_kinds; kind++) {
                double speed = kind_speed(hwloc, kind, bitmap);
                Set cpus = online_part(topology, bitmap);

                SET_FOREACH(cpu, &cpus)
                        topology->cpus[cpu].slow = speed > 0 && speed < fastest * SLOW_BELOW;
        }
        hwloc_bitmap_free(bitmap);
        return 0;
}

static int read_numbered_entries(const Root *root, const char *folder, const char *prefix, int limit, Set *ret) {
        _cleanup_(closedirp) DIR *directory = NULL;
        uint64_t id;

        if (root_open_directory(root, &directory, "%s", folder) == -ENOMEM)
                return -ENOMEM;
        DIRECTORY_FOREACH(entry, directory)
                if (parse_unsigned(startswith(entry->d_name, prefix) ?: "", limit - 1, &id) >= 0)
                        set_add(ret, (int) id);
        return 0;
}

static int read_cpus(const Root *root, Topology *topology) {
        _cleanup_(hwloc_topology_destroyp) hwloc_topology_t hwloc = NULL;
        int r = read_numbered_entries(root, CPU_DIR, "cpu", SET_SIZE, &topology->present);

        if (r < 0)
                return r;
        r = root_read_list(root, &topology->online, CPU_DIR "/online");
        if (r == -ERANGE)
                return r;
        if (r < 0)
                topology->online = topology->present;
        if (set_empty(topology->online))
                return -ENODATA;
        (void) root_read_list(root, &topology->possible, CPU_DIR "/possible");
        topology->present = set_or(topology->present, topology->online);
        topology->possible = set_or(topology->possible, topology->present);

        topology->n_cpus = set_last(topology->possible) + 1;
        topology->cpus = calloc(topology->n_cpus, sizeof(Cpu));
        if (!topology->cpus)
                return -ENOMEM;
        for (int id = 0; id < topology->n_cpus; id++)
                topology->cpus[id] = (Cpu){ .node = -1, .core = id, .sibling = id };

        /* Where hwloc can make nothing of a partial capture, each CPU is a core of its own. */
        r = load_hwloc(root, &hwloc);
        if (r < 0)
                return only_oom(r);
        for (hwloc_obj_t pu = NULL; (pu = hwloc_get_next_obj_by_type(hwloc, HWLOC_OBJ_PU, pu));)
                if (set_has(&topology->online, (int) pu->os_index))
                        describe_cpu(topology, pu);
        return mark_slow_cpus(topology, hwloc);
}

static int read_distances(const Root *root, const Topology *topology, Node *node) {
        char text[NODES_MAX * 4 + 1];
        int listed[NODES_MAX] = {}, n_listed = 0, index = 0;
        bool by_index;

        (void) root_read_value(root, text, sizeof(text), NODE_DIR "/node%d/distance", node->id);
        WORD_FOREACH(word, text, " ")
                if (n_listed < NODES_MAX)
                        listed[n_listed++] = (int) strtol(word, NULL, 10);

        /* There is a column for each online node, unless one went away after the kernel counted. */
        by_index = n_listed == set_count(topology->node_ids);
        SET_FOREACH(other, &topology->node_ids) {
                int distance = listed[by_index ? index++ : other];

                if (distance <= 0)
                        distance = other == node->id ? LOCAL_DISTANCE : REMOTE_DISTANCE;
                if (vector_append(&node->distances, distance) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int read_nodes(const Root *root, Topology *topology) {
        Set online = {};
        bool flat;

        if (read_numbered_entries(root, NODE_DIR, "node", NODES_MAX, &topology->node_ids) < 0)
                return -ENOMEM;
        flat = set_empty(topology->node_ids);
        if (flat)
                topology->node_ids = set_of(0);

        if (root_read_list(root, &online, NODE_DIR "/online") == -ERANGE || set_last(online) >= NODES_MAX)
                return -ERANGE;
        (void) root_read_list(root, &topology->possible_nodes, NODE_DIR "/possible");
        topology->possible_nodes =
                set_and(set_or(topology->possible_nodes, topology->node_ids), set_range(0, NODES_MAX - 1));
        if (root_read_list(root, &topology->memory_nodes, NODE_DIR "/has_memory") < 0)
                topology->memory_nodes = topology->node_ids;
        topology->memory_nodes = set_and(topology->memory_nodes, topology->node_ids);

        SET_FOREACH(id, &topology->node_ids) {
                Node *node = vector_push(&topology->nodes);

                if (!node)
                        return -ENOMEM;
                node->id = id;
                if (root_read_list(root, &node->cpus, NODE_DIR "/node%d/cpulist", id) < 0)
                        (void) root_read_mask(root, &node->cpus, NODE_DIR "/node%d/cpumap", id);
                node->cpus = flat ? topology->online : set_and(node->cpus, topology->online);
                SET_FOREACH(cpu, &node->cpus)
                        topology->cpus[cpu].node = id;
                if (read_distances(root, topology, node) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int topology_read(const Root *root, Topology *ret) {
        _cleanup_(topology_done) Topology topology = {};
        int r = read_cpus(root, &topology);

        if (r >= 0)
                r = read_nodes(root, &topology);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(topology);
        return 0;
}

void topology_done(Topology *topology) {
        FOREACH(node, topology->nodes)
                vector_done(&node->distances);
        vector_done(&topology->nodes);
        free(TAKE_PTR(topology->cpus));
}

bool topology_changed(const Topology *topology, const Root *root) {
        Set set;

        return (root_read_list(root, &set, CPU_DIR "/online") >= 0 && !set_equal(set, topology->online)) ||
               (root->live && root_read_list(root, &set, NODE_DIR "/has_memory") >= 0 &&
                !set_equal(set, topology->memory_nodes));
}

static int compare_node(const void *id, const void *node) {
        return COMPARE(*(const int *) id, ((const Node *) node)->id);
}

IdSpaces topology_id_spaces(const Topology *topology) {
        return (IdSpaces){
                .cpus = { .allowed = topology->present, .valid = topology->possible },
                .nodes = { .allowed = topology->node_ids, .valid = topology->possible_nodes },
                .memory_nodes = { .allowed = topology->memory_nodes, .valid = topology->possible_nodes },
        };
}

const Node *topology_node(const Topology *topology, int id) {
        return vector_find(&topology->nodes, &id, compare_node);
}

int topology_distance(const Topology *topology, int from, int to) {
        const Node *a = topology_node(topology, from), *b = topology_node(topology, to);

        return a && b ? a->distances.items[b - topology->nodes.items] : REMOTE_DISTANCE;
}

Set topology_cpus_of_nodes(const Topology *topology, Set nodes) {
        Set cpus = {};

        FOREACH(node, topology->nodes)
                if (set_has(&nodes, node->id))
                        cpus = set_or(cpus, node->cpus);
        return cpus;
}

Set topology_nodes_of_cpus(const Topology *topology, Set cpus) {
        Set nodes = {};

        cpus = set_and(cpus, topology->online);
        SET_FOREACH(cpu, &cpus)
                set_add(&nodes, topology->cpus[cpu].node);
        return nodes;
}

Set topology_sockets_of(const Topology *topology, Set cpus) {
        Set packages = {};

        cpus = set_and(cpus, topology->online);
        SET_FOREACH(cpu, &cpus)
                set_add(&packages, topology->cpus[cpu].package);
        SET_FOREACH(cpu, &topology->online)
                if (set_has(&packages, topology->cpus[cpu].package))
                        set_add(&cpus, cpu);
        return cpus;
}

Set topology_cores_of(const Topology *topology, Set cpus) {
        Set whole = cpus = set_and(cpus, topology->online);

        SET_FOREACH(cpu, &cpus)
                for (int other = topology->cpus[cpu].sibling; other != cpu; other = topology->cpus[other].sibling)
                        set_add(&whole, other);
        return whole;
}

int topology_count_cores(const Topology *topology, Set cpus) {
        Set cores = {};

        cpus = set_and(cpus, topology->online);
        SET_FOREACH(cpu, &cpus)
                set_add(&cores, topology->cpus[cpu].core);
        return set_count(cores);
}

Set topology_nearest_nodes(const Topology *topology, Set from, Set candidates) {
        Set nearest = {};
        int best = INT_MAX;

        SET_FOREACH(to, &candidates)
                SET_FOREACH(origin, &from) {
                        int distance = topology_distance(topology, origin, to);

                        if (distance < best)
                                nearest = (Set){};
                        if (distance <= best) {
                                best = distance;
                                set_add(&nearest, to);
                        }
                }
        return nearest;
}
