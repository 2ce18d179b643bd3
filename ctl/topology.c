/* SPDX-License-Identifier: MIT */
#include "output.h"
#include "source.h"

typedef struct Tree {
        struct libscols_table *table;
        json_object *report;
        bool failed;
} Tree;

static struct libscols_line *branch(Tree *tree, struct libscols_line *parent, const char *text) {
        struct libscols_line *line = tree->failed ? NULL : scols_table_new_line(tree->table, parent);

        tree->failed = !line || scols_line_set_data(line, 0, text) < 0;
        return line;
}

static bool is_on_node(json_object *item, int64_t node) {
        return field(item, "node") ? field_int(item, "node") == node : node < 0;
}

/* The node's CPUs that have the same value of `key` as `like`. */
static Set cpus_like(const Tree *tree, int64_t node, json_object *like, const char *key) {
        Set cpus = {};

        FIELD_FOREACH(cpu, tree->report, "cpus")
                if (is_on_node(cpu, node) && field_int(cpu, key) == field_int(like, key))
                        set_add(&cpus, (int) field_int(cpu, "cpu"));
        return cpus;
}

static void add_cache(Tree *tree, struct libscols_line *parent, int64_t node, json_object *first, const Set *cpus) {
        int n_cores = 0;
        char text[256];

        parent = branch(tree, parent, "");
        FIELD_FOREACH(cpu, tree->report, "cpus") {
                if (!set_has(cpus, (int) field_int(cpu, "cpu")))
                        continue;

                Set core = cpus_like(tree, node, cpu, "core");
                if (set_first(core) != field_int(cpu, "cpu"))
                        continue;
                branch(tree, parent,
                       FORMAT(text, "%score: CPU%s %.100s", field_bool(cpu, "efficiency") ? "efficiency " : "",
                              plural(set_count(core)), SET_LIST(core)));
                n_cores++;
        }
        if (!tree->failed)
                tree->failed = scols_line_set_data(parent, 0,
                                                   FORMAT(text, "cache: %d core%s on socket %d", n_cores,
                                                          plural(n_cores), (int) field_int(first, "socket"))) < 0;
}

static void add_contents(Tree *tree, struct libscols_line *parent, int64_t node) {
        Set done = {};
        char text[256];

        FIELD_FOREACH(cpu, tree->report, "cpus")
                if (is_on_node(cpu, node) && !set_has(&done, (int) field_int(cpu, "cpu"))) {
                        Set cpus = cpus_like(tree, node, cpu, "cache");

                        add_cache(tree, parent, node, cpu, &cpus);
                        done = set_or(done, cpus);
                }
        FIELD_FOREACH(device, tree->report, "devices")
                if (is_on_node(device, node) && device_is_notable(device))
                        branch(tree, parent,
                               FORMAT(text, "%s: %s, %s, %d interrupt%s", field_text(device, "name"),
                                      field_text(device, "id"),
                                      field_string(device, "driver") ?: field_text(device, "kind"),
                                      (int) field_int(device, "irqs"), plural(field_int(device, "irqs"))));
}

static int print_tree(json_object *report) {
        Tree tree = { scols_new_table(), report };
        struct libscols_line *line;
        char text[256];

        tree.failed = !tree.table || !scols_table_new_column(tree.table, "", 0, SCOLS_FL_TREE);
        FIELD_FOREACH(node, report, "nodes") {
                FORMAT(text, "node %d: %s%s, ", (int) field_int(node, "node"),
                       field_text(node, "cpus")[0] ? "CPUs " : "no CPUs",
                       field_text(node, "cpus")[0] ? format_cpus(node, "cpus", SCRATCH) : "");
                if (field_bool(node, "has_memory"))
                        APPEND(text, "%s of memory, %s free", FORMAT_BYTES(field_int(node, "memory_bytes")),
                               FORMAT_BYTES(field_int(node, "free_bytes")));
                else
                        APPEND(text, "no memory");
                add_contents(&tree, branch(&tree, NULL, text), field_int(node, "node"));
        }

        line = branch(&tree, NULL, "on no node");
        add_contents(&tree, line, -1);
        if (!tree.failed) {
                if (!scols_line_has_children(line))
                        scols_table_remove_line(tree.table, line);
                scols_table_enable_noheadings(tree.table, true);
                scols_table_enable_noencoding(tree.table, true);
                tree.failed = scols_print_table(tree.table) < 0;
        }
        scols_unref_table(tree.table);
        return tree.failed ? log_refusal(EXIT_FAILURE, "Cannot print the tree.") : EXIT_SUCCESS;
}

static void print_distances(json_object *report) {
        printf("\n%sdistance%s", tone_on(TONE_HEADING), tone_off());
        FIELD_FOREACH(node, report, "nodes")
                printf("%4d", (int) field_int(node, "node"));
        FIELD_FOREACH(node, report, "nodes") {
                printf("\n%8d", (int) field_int(node, "node"));
                FIELD_FOREACH(distance, node, "distances")
                        printf("%4d", json_object_get_int(distance));
        }
        putchar('\n');
}

int verb_topology(Ctl *ctl) {
        int status;

        if (source_fetch(ctl, true) < 0)
                return EXIT_FAILURE;
        if (ctl->json)
                return print_json(ctl->report, (const char *[]){ "nodes", "cpus", "offline_cpus", "devices", NULL });

        output_begin(ctl);
        status = print_tree(ctl->report);
        if (field_text(ctl->report, "offline_cpus")[0])
                print_folded(TONE_PLAIN, "offline: ", "CPUs %s", field_text(ctl->report, "offline_cpus"));
        print_distances(ctl->report);
        return status;
}
