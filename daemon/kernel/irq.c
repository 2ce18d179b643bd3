/* SPDX-License-Identifier: MIT */
#include <sys/inotify.h>

#include "base/text.h"
#include "kernel/backend.h"

int kernel_list_irqs(const Kernel *kernel, IrqIdentities *ret) {
        _cleanup_(closedirp) DIR *directory = NULL;
        uint64_t number;
        int r = kernel_open_directory(kernel, &directory, "sys/kernel/irq");

        if (r != FACT_FOUND)
                return r;
        DIRECTORY_FOREACH(entry, directory)
                if (parse_unsigned(entry->d_name, IRQ_NUMBER_MAX, &number) >= 0 &&
                    vector_append(ret, ((IrqIdentity){ number, kernel->backend->irq_generation(entry) })) < 0)
                        return -ENOMEM;
        return FACT_FOUND;
}

void irq_identities_done(IrqIdentities *identities) {
        vector_done(identities);
}

uint64_t kernel_irqs_stamp(const Kernel *kernel) {
        struct stat st;

        /* A shortage makes the stamp differ, which costs a scan and hides nothing. */
        return kernel_stat(kernel, &st, "proc/irq") == FACT_FOUND ? kernel->backend->folder_stamp(&st) : 0;
}

int kernel_may_move_irqs(const Kernel *kernel) {
        return kernel->backend->may_move_irqs(kernel);
}

int kernel_probe_irq(const Kernel *kernel, unsigned number) {
        return kernel->backend->probe_irq(kernel, number);
}

int kernel_set_irq_affinity(const Kernel *kernel, unsigned number, const Set *cpus) {
        char text[SET_TEXT_MAX];

        return kernel_write_value(kernel, set_format_list(*cpus, text), IRQ_AFFINITY_PATH, number);
}

static int watch_folder(int inotify, const char *root, unsigned number, int *ret_folder) {
        char path[PATH_MAX + 32];
        _cleanup_close_ int folder =
                open(FORMAT(path, "%s/proc/irq/%u", root, number), O_PATH | O_DIRECTORY | O_CLOEXEC);
        int watch = folder < 0 ? -1 : inotify_add_watch(inotify, path, IN_MODIFY | IN_MOVED_TO);

        if (watch < 0)
                return negative_errno();
        *ret_folder = TAKE_FD(folder);
        return watch;
}

int kernel_watch_irq(const Kernel *kernel, int inotify, unsigned number, int *ret_folder) {
        const char *common_root = kernel->backend->common_root;

        if (common_root) {
                int r = watch_folder(inotify, common_root, number, ret_folder);

                if (r >= 0 || is_shortage(r))
                        return r;
        }
        return watch_folder(inotify, kernel_root(kernel), number, ret_folder);
}

bool kernel_irq_error_is_final(const Kernel *kernel, int error) {
        return error == -EIO || error == -EPERM || (error == -EACCES && kernel->backend->modes_mark_managed_irqs);
}
