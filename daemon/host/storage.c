/* SPDX-License-Identifier: MIT */
#include <sys/sysmacros.h>

#include "base/text.h"
#include "host/inventory.h"
#include "host/storage.h"
#include "kernel/paths.h"

typedef struct Search {
        const Kernel *kernel;
        Storage *storage;
        Strings visited; /* stacks can share their lower layers, which would multiply the paths */
} Search;

static void search_done(Search *search) {
        strings_done(&search->visited);
}

static int descend(Search *search, const char *link, int depth);

static bool is_nvme_controller(const char *name) {
        const char *number = startswith(name, "nvme");

        return number && !number[strspn(number, DIGITS)];
}

/* A NULL filter takes every entry. */
static int descend_into(Search *search, const char *folder, bool (*filter)(const char *name), int depth) {
        _cleanup_(strings_done) Strings names = {};
        char link[PATH_MAX];
        int r = kernel_list(search->kernel, &names, "%s", folder);

        if (r < 0)
                return r;
        FOREACH(name, names) {
                if (filter && !filter(*name))
                        continue;
                r = descend(search, FORMAT(link, "%s/%s", folder, *name), depth);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* `link` is any sysfs path that leads to a disk, a partition or an NVMe controller. */
static int descend(Search *search, const char *link, int depth) {
        char path[PATH_MAX], next[PATH_MAX], address[PCI_ADDRESS_SIZE];
        Storage *storage = search->storage;
        int r = kernel_resolve(search->kernel, path, "%s", link);

        if (r != FACT_FOUND)
                return r;
        storage->named = true;
        storage->too_deep |= depth > STACK_DEPTH_MAX;
        if (storage->too_deep || (depth > 0 && strings_contain(&search->visited, path)))
                return 0;
        r = depth > 0 ? strings_add(&search->visited, path) : 0;
        if (r < 0)
                return r;

        if (pci_address_in_path(path, address))
                return strings_add_unique(&storage->controllers, address);
        if (kernel_exists(search->kernel, "%s/partition", path + 1))
                return descend(search, FORMAT(next, "%s/..", path + 1), depth + 1);
        r = descend_into(search, FORMAT(next, "%s/slaves", path + 1), NULL, depth + 1);
        if (r < 0)
                return r;
        /* A multipath head has no slaves; its subsystem links to each controller. */
        if (strstr(path, "/nvme-subsystem/"))
                return descend_into(search, FORMAT(next, "%s/device", path + 1), is_nvme_controller, depth + 1);
        return 0;
}

/* Returns 1 if the pattern matches the device's own name, or the one that the device mapper gave it. */
static int is_named(const Kernel *kernel, const char *link, const char *pattern) {
        char alias[256];
        int r;

        if (glob_matches(pattern, last_component(link)))
                return 1;
        if (!startswith(last_component(link), "dm-"))
                return 0;
        r = kernel_read_value(kernel, alias, sizeof(alias), "%s/dm/name", link);
        if (r < 0)
                return r;
        return !isempty(alias) && glob_matches(pattern, alias);
}

static int search_class(Search *search, const char *class, const char *pattern) {
        _cleanup_(strings_done) Strings names = {};
        char link[PATH_MAX];
        int r = kernel_list(search->kernel, &names, "%s", class);

        if (r < 0)
                return r;
        FOREACH(name, names) {
                r = is_named(search->kernel, FORMAT(link, "%s/%s", class, *name), pattern);
                if (r > 0)
                        r = descend(search, link, 0);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int search_by_name(Search *search, const char *pattern) {
        int r = search_class(search, "sys/class/block", pattern);

        if (r < 0)
                return r;
        return search_class(search, "sys/class/nvme", pattern);
}

/* Cuts `table` up. */
static const char *find_mount_source(char *table, const char *path) {
        const char *source = "";
        size_t longest = 0;

        LINE_FOREACH(line, table) {
                char *rest = line;
                const char *what = strsep(&rest, " "), *where = strsep(&rest, " "),
                           *below = where ? startswith(path, where) : NULL;

                if (below && (!*below || *below == '/' || streq(where, "/")) && strlen(where) >= longest) {
                        longest = strlen(where);
                        source = what;
                }
        }
        return source;
}

/* btrfs gives its files a device number of their own, so go by the mount that holds the path. */
static int search_by_mount(Search *search, const char *file) {
        _cleanup_free_ char *table = NULL;
        char path[PATH_MAX];
        const char *source;
        int r;

        r = kernel_resolve(search->kernel, path, "%s", file);
        if (r != FACT_FOUND)
                return r;
        r = kernel_read_text(search->kernel, &table, "proc/self/mounts");
        if (r != FACT_FOUND)
                return r;

        source = find_mount_source(table, path);
        if (!startswith(source, "/dev/"))
                return 0;
        r = kernel_resolve(search->kernel, path, "%s", source + 1);
        if (r < 0)
                return r;
        return search_by_name(search, last_component(r == FACT_FOUND ? path : source));
}

static int search_by_file(Search *search, const char *file) {
        PathLocation location;
        char link[64];
        int r = kernel_locate_path(search->kernel, file, &location);

        if (r != FACT_FOUND)
                return r;
        if (!isempty(location.name))
                return search_by_name(search, location.name);

        search->storage->named = true;
        FORMAT(link, "sys/dev/block/%u:%u", major(location.number), minor(location.number));
        return kernel_exists(search->kernel, "%s", link) ? descend(search, link, 0) : search_by_mount(search, file);
}

int storage_find_by_name(const Kernel *kernel, const char *pattern, Storage *ret) {
        _cleanup_(search_done) Search search = { kernel, ret };

        return search_by_name(&search, pattern);
}

int storage_find_by_path(const Kernel *kernel, const char *pattern, Storage *ret) {
        _cleanup_(search_done) Search search = { kernel, ret };
        _cleanup_(strings_done) Strings files = {};
        int r = kernel_expand_path(kernel, pattern, &files);

        if (r < 0)
                return r;
        FOREACH(file, files) {
                r = search_by_file(&search, *file);
                if (r < 0)
                        return r;
        }
        return 0;
}

void storage_done(Storage *storage) {
        strings_done(&storage->controllers);
}
