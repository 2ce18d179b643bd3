/* SPDX-License-Identifier: MIT */
#include <glob.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "host/stack.h"

void found_done(Found *found) {
        vector_done(&found->devices);
        strings_done(&found->visited);
}

int found_add(Found *found, const Device *device) {
        if (!device)
                return 0;
        found->named = true;
        FOREACH(known, found->devices)
                if (*known == device)
                        return 0;
        return vector_append(&found->devices, device);
}

/* Returns 1 the first time. Stacks can share their lower layers, which would multiply the paths. */
static int visit(Found *found, const char *name, int depth) {
        if (depth > STACK_DEPTH_MAX)
                return -ELOOP;
        if (depth == 0)
                return 1;
        if (strings_contain(&found->visited, name))
                return 0;
        return strings_add(&found->visited, name) < 0 ? -ENOMEM : 1;
}

static int compare_link(const void *name, const void *link) {
        return strcmp(name, ((const Link *) link)->name);
}

static int descend_link(const Host *host, const char *name, int depth, Found *found) {
        _cleanup_(closedirp) DIR *directory = NULL;
        const Link *link = vector_find(&host->inventory.links, name, compare_link);
        char text[64];
        int r = visit(found, name, depth);

        if (r <= 0)
                return r;
        if (link && found_add(found, link->device) < 0)
                return -ENOMEM;

        if (found->active_only &&
            root_read_value(&host->root, text, sizeof(text), "sys/class/net/%s/bonding/mode", name) != 0 &&
            (isempty(text) || startswith(text, "active-backup"))) {
                r = root_read_value(&host->root, text, sizeof(text), "sys/class/net/%s/bonding/active_slave", name);
                if (r >= 0)
                        return r > 0 ? descend_link(host, text, depth + 1, found) : 0;
        }

        if (root_open_directory(&host->root, &directory, "sys/class/net/%s", name) == -ENOMEM)
                return -ENOMEM;
        DIRECTORY_FOREACH(entry, directory) {
                const char *lower = startswith(entry->d_name, "lower_");

                if (lower && (r = descend_link(host, lower, depth + 1, found)) < 0)
                        return r;
        }
        return 0;
}

int stack_find_netdev(const Host *host, const char *pattern, Found *found) {
        _cleanup_(strings_done) Strings names = {};

        /* The inventory is not read again for virtual interfaces, so it may not know them. */
        if (is_glob(pattern)
                    ? root_list(&host->root, &names, "sys/class/net") < 0
                    : root_exists(&host->root, "sys/class/net/%s", pattern) && strings_add(&names, pattern) < 0)
                return -ENOMEM;
        FOREACH(name, names) {
                int r;

                if (!glob_matches(pattern, *name))
                        continue;
                found->named = true;
                r = descend_link(host, *name, 0, found);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* `link` is any sysfs path that leads to a disk, a partition or an NVMe controller. */
static int descend_block(const Host *host, const char *link, int depth, Found *found) {
        _cleanup_(strings_done) Strings slaves = {}, controllers = {};
        char path[PATH_MAX], next[PATH_MAX], address[PCI_ADDRESS_SIZE];
        int r = root_resolve(&host->root, path, "%s", link);

        if (r < 0)
                return only_oom(r);
        found->named = true;
        r = visit(found, path, depth);
        if (r <= 0)
                return r;
        if (pci_address_in_path(path, address))
                return found_add(found, inventory_device(&host->inventory, address));
        if (root_exists(&host->root, "%s/partition", path + 1))
                return descend_block(host, FORMAT(next, "%s/..", path + 1), depth + 1, found);

        /* A multipath head has no slaves; its subsystem links to each controller. */
        if (root_list(&host->root, &slaves, "%s/slaves", path + 1) < 0 ||
            (strstr(path, "/nvme-subsystem/") && root_list(&host->root, &controllers, "%s/device", path + 1) < 0))
                return -ENOMEM;
        FOREACH(slave, slaves)
                if ((r = descend_block(host, FORMAT(next, "%s/slaves/%s", path + 1, *slave), depth + 1, found)) < 0)
                        return r;
        FOREACH(controller, controllers) {
                const char *number = startswith(*controller, "nvme");

                if (number && !number[strspn(number, DIGITS)] &&
                    (r = descend_block(host, FORMAT(next, "%s/device/%s", path + 1, *controller), depth + 1, found)) <
                            0)
                        return r;
        }
        return 0;
}

int stack_find_block(const Host *host, const char *pattern, Found *found) {
        static const char *const classes[] = { "sys/class/block", "sys/class/nvme" };
        char path[PATH_MAX], alias[256];

        if (startswith(pattern, "/dev/") && strchr(pattern + strlen("/dev/"), '/') && host->root.live)
                return stack_find_file(host, pattern, found);
        pattern = last_component(pattern);

        FOREACH_ARRAY(class, classes) {
                _cleanup_(strings_done) Strings names = {};

                if (root_list(&host->root, &names, "%s", *class) < 0)
                        return -ENOMEM;
                FOREACH(name, names) {
                        bool matches =
                                glob_matches(pattern, *name) || (startswith(*name, "dm-") &&
                                                                 root_read_value(&host->root, alias, sizeof(alias),
                                                                                 "%s/%s/dm/name", *class, *name) > 0 &&
                                                                 glob_matches(pattern, alias));
                        int r = matches ? descend_block(host, FORMAT(path, "%s/%s", *class, *name), 0, found) : 0;

                        if (r < 0)
                                return r;
                }
        }
        return 0;
}

/* btrfs gives its files a device number of their own, so go by the mount that holds the path. */
static int find_mount_source(const Host *host, const char *file, Found *found) {
        _cleanup_free_ char *table = NULL;
        char path[PATH_MAX], source[PATH_MAX] = "";
        size_t longest = 0;
        int r = root_resolve(&host->root, path, "%s", file);

        if (r >= 0)
                r = root_read_text(&host->root, &table, "proc/self/mounts");
        if (r < 0)
                return only_oom(r);

        LINE_FOREACH(line, table) {
                char *rest = line;
                const char *what = strsep(&rest, " "), *where = strsep(&rest, " "),
                           *below = where ? startswith(path, where) : NULL;

                if (below && (!*below || *below == '/' || streq(where, "/")) && strlen(where) >= longest) {
                        longest = strlen(where);
                        FORMAT(source, "%s", what);
                }
        }
        if (!startswith(source, "/dev/"))
                return 0;
        if (root_resolve(&host->root, path, "%s", source + 1) >= 0)
                return stack_find_block(host, last_component(path), found);
        return stack_find_block(host, last_component(source), found);
}

static int find_one_file(const Host *host, const char *file, Found *found) {
        char path[PATH_MAX];
        struct stat st;
        dev_t number;

        file += strspn(file, "/");
        if (!*file)
                file = ".";
        /* A tree has no device nodes, but may have the link to one. */
        if (!host->root.live && root_read_link(&host->root, path, "%s", file) >= 0 && startswith(path, "/dev/"))
                return stack_find_block(host, path, found);
        if (root_stat(&host->root, &st, "%s", file) < 0)
                return !host->root.live && startswith(file, "dev/")
                               ? stack_find_block(host, last_component(file), found)
                               : 0;

        found->named = true;
        number = S_ISBLK(st.st_mode) ? st.st_rdev : st.st_dev;
        FORMAT(path, "sys/dev/block/%u:%u", major(number), minor(number));
        return root_exists(&host->root, "%s", path) ? descend_block(host, path, 0, found)
                                                    : find_mount_source(host, file, found);
}

int stack_find_file(const Host *host, const char *pattern, Found *found) {
        _cleanup_(globfree) glob_t matches = {};
        char full[2 * PATH_MAX];
        int r = 0;

        if (!is_glob(pattern))
                return find_one_file(host, pattern, found);
        if (glob(FORMAT(full, "%s%s", host->root.path, pattern), 0, NULL, &matches) == GLOB_NOSPACE)
                return -ENOMEM;
        for (size_t i = 0; i < matches.gl_pathc && r >= 0; i++)
                r = find_one_file(host, matches.gl_pathv[i] + strlen(host->root.path), found);
        return r;
}
