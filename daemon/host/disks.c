/* SPDX-License-Identifier: MIT */
#include "host/disks.h"
#include "base/text.h"

void disks_done(Disks *disks) {
        vector_done(disks);
}

static int compare_disks(const void *a, const void *b) {
        const Disk *x = a, *y = b;
        int order = strcmp(x->controller, y->controller);

        return order != 0 ? order : COMPARE(strlen(x->name), strlen(y->name)) ?: strcmp(x->name, y->name);
}

/* With multipath, nvme0n1 is a virtual disk, and each controller has a hidden one such as nvme0c1n1. */
static void name_disk(Disk *disk, const char *name) {
        const char *path = glob_matches("nvme[0-9]*c[0-9]*n[0-9]*", name) ? strchr(name, 'c') : NULL;

        if (path)
                FORMAT(disk->name, "%.*s%s", (int) (path - name), name, strchr(path, 'n'));
        else
                FORMAT(disk->name, "%s", name);
}

int disks_read(const Kernel *kernel, Disks *ret) {
        _cleanup_(strings_done) Strings names = {};
        _cleanup_(disks_done) Disks disks = {};
        int r = kernel_list(kernel, &names, "sys/class/block");

        if (r < 0)
                return r;
        FOREACH(name, names) {
                char path[PATH_MAX];
                Disk disk;

                r = kernel_read_link(kernel, path, "sys/class/block/%s", *name);
                if (r < 0)
                        return r;
                if (r == FACT_ABSENT || !pci_address_in_path(path, disk.controller) ||
                    kernel_exists(kernel, "sys/class/block/%s/partition", *name))
                        continue;
                name_disk(&disk, *name);
                if (vector_append(&disks, disk) < 0)
                        return -ENOMEM;
        }
        vector_sort(&disks, compare_disks);
        *ret = TAKE_STRUCT(disks);
        return 0;
}

size_t disks_find(const Disks *disks, const char *controller) {
        Disk key = {};

        FORMAT(key.controller, "%s", controller);
        return vector_bound(disks, &key, compare_disks);
}
