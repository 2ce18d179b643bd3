/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <sys/file.h>

#include "apply/history.h"
#include "authority.h"
#include "base/log.h"
#include "kernel/files.h"

#define LOCK_PATH STATE_DIRECTORY "/lock"

static int open_lock(const Kernel *kernel) {
        int r = kernel_make_directory(kernel, STATE_DIRECTORY);

        return r < 0 ? r : kernel_open_confined(kernel, LOCK_PATH, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
}

int authority_take_lock(Authority *authority, Inputs *inputs) {
        const Kernel *kernel = inputs->host.kernel;
        _cleanup_close_ int fd = -1;
        char pid[32];
        int r;

        if (authority->lock >= 0)
                return 0;

        fd = open_lock(kernel);
        if (fd < 0)
                return log_refusal(fd,
                                   "Cannot write to %s/" STATE_DIRECTORY
                                   " (%s), so nothing could be undone. Run as root, or only watch with --dry-run.",
                                   kernel_root(kernel), strerror(-fd));
        if (flock(fd, LOCK_EX | LOCK_NB) < 0)
                return log_refusal(-EBUSY, "Another numad-tune is already running on this host. Use numatunectl to "
                                           "drive it, or stop it first.");
        r = inputs_load_state(inputs, true);
        if (r < 0)
                return log_error_errno(r, "Cannot read the state");

        authority->lock = TAKE_FD(fd);
        if (!authority->options.oneshot)
                (void) kernel_replace_file(kernel, PID_PATH, FORMAT(pid, "%d\n", getpid()));
        return 0;
}

void authority_done(Authority *authority) {
        /* Closing it leaves nothing for a job's thread to hold on to, should that be stuck past our exit. */
        closep(&authority->lock);
        authority->lock = -1;
}

static Mode find_mode(Authority *authority, Inputs *inputs) {
        authority->lock_error = 0;
        if (authority->options.revert)
                return MODE_PAUSED;
        if (authority->options.dry_run || inputs->rules.watch)
                return MODE_WATCHING;
        if (inputs_are_unsafe(inputs))
                return MODE_UNSAFE;

        authority->lock_error = authority_take_lock(authority, inputs);
        if (authority->lock_error < 0)
                return MODE_WATCHING;
        return inputs->undo.paused ? MODE_PAUSED : inputs->undo.halted ? MODE_HALTED : MODE_ACTING;
}

void authority_update(Authority *authority, Inputs *inputs) {
        static const char *const notices[] = {
                [MODE_ACTING] = "Acting again.",
                [MODE_WATCHING] = "Only watching: nothing will be changed.",
                [MODE_UNSAFE] = "Only watching, because a mistake in the rules could hide a ban.",
                [MODE_PAUSED] = "Paused until 'numatunectl resume' or a reboot.",
                [MODE_HALTED] = "Leaving interrupts alone until irqbalance.service starts again.",
        };
        Mode before = authority->mode, mode = find_mode(authority, inputs);
        /* Some tools restart irqbalance.service for every container. A pause and its end are logged as commands. */
        bool routine =
                ((mode == MODE_HALTED || mode == MODE_PAUSED) && before != MODE_NO_DAEMON) ||
                (mode == MODE_ACTING && (before == MODE_NO_DAEMON || before == MODE_HALTED || before == MODE_PAUSED));

        authority->mode = mode;
        if (mode == before)
                return;
        inputs_mark(inputs, STALE_PLAN);
        if (authority->lock_error >= 0 && !authority->options.revert && !routine)
                history_note(&(Placement){ .cause = before == MODE_NO_DAEMON ? CAUSE_START : CAUSE_RULES,
                                           .level = LOG_NOTICE },
                             "%s", notices[mode]);
}

Writes authority_writes(const Authority *authority, bool irqs_once) {
        Writes writes = WRITES_THREADS | WRITES_DROP_INS | WRITES_REMOVALS;

        if (!authority_is_acting(authority))
                return authority->lock >= 0 ? WRITES_REMOVALS : 0;
        if ((authority->mode == MODE_ACTING || irqs_once) && authority->irq_error >= 0)
                writes |= WRITES_IRQS;
        return authority->options.oneshot ? writes : writes | WRITES_PAGES;
}
