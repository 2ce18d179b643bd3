/* SPDX-License-Identifier: MIT */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>

#include "base/log.h"
#include "manager.h"
#include "state/state-file.h"
#include "version.h"

#define EXIT_USAGE 2

static const char help[] = "Usage: numad-tune [OPTION...]\n"
                           "\n"
                           "Keeps interrupts and services on their device's NUMA node.\n"
                           "\n"
                           "  --config FILE  read this file alone, not /etc/numatune.conf and its .d folder\n"
                           "  --root DIR     work on the proc/, sys/, etc/ and run/ in DIR\n"
                           "  --oneshot      place everything once, and exit\n"
                           "  --dry-run      change nothing, and say what would be done\n"
                           "  --revert       restore everything that was changed, and exit\n"
                           "  -h, --help     show this text\n"
                           "  --version      show the version\n"
                           "\n"
                           "See numad-tune(8), numatune.conf(5) and numatunectl(1).\n";

/* Returns -1 to go on, or else the exit status. */
static int parse_options(int argc, char *argv[], Options *options) {
        static const struct option known[] = {
                { "config", required_argument, NULL, 'c' }, { "root", required_argument, NULL, 'r' },
                { "oneshot", no_argument, NULL, 'o' },      { "dry-run", no_argument, NULL, 'n' },
                { "revert", no_argument, NULL, 'R' },       { "help", no_argument, NULL, 'h' },
                { "version", no_argument, NULL, 'V' },      {},
        };

        for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) >= 0;)
                switch (option) {
                case 'c':
                        options->config = optarg;
                        break;
                case 'r':
                        options->root = optarg;
                        break;
                case 'o':
                        options->oneshot = true;
                        break;
                case 'n':
                        options->dry_run = true;
                        break;
                case 'R':
                        options->revert = options->oneshot = true;
                        break;
                case 'h':
                case 'V':
                        fputs(option == 'h' ? help : "numad-tune " NUMATUNE_VERSION "\n", stdout);
                        return EXIT_SUCCESS;
                default:
                        return log_refusal(EXIT_USAGE, "Try 'numad-tune --help'.");
                }

        if (optind < argc)
                return log_refusal(EXIT_USAGE,
                                   "Unexpected argument '%s'. Verbs such as 'status' belong to numatunectl.",
                                   argv[optind]);
        if (options->revert && options->dry_run)
                return log_refusal(EXIT_USAGE, "--revert and --dry-run exclude each other.");
        return -1;
}

static int revert(Manager *manager) {
        int r = manager_take_lock(manager);

        if (r < 0)
                return r;
        manager->world.state.halted = false;
        r = reconcile_revert(manager);
        if (r < 0)
                return log_error_errno(r, "Cannot revert");
        if (manager->systemd.reloading || apply_reload_is_owed(manager->world.host.kernel)) {
                systemd_done(&manager->systemd);
                r = systemd_reload_and_wait(&manager->systemd);
        }
        if (manager->world.state.history.n_placements == 0 && manager->n_failed == 0)
                log_info("No interrupt or thread needed to be restored.");
        return r < 0 ? log_error_errno(r, "systemd did not reload") : 0;
}

int main(int argc, char *argv[]) {
        _cleanup_(manager_done) Manager manager = MANAGER_CLOSED;
        _cleanup_free_ char *config = NULL;
        Options options = {};
        int r = parse_options(argc, argv, &options);

        if (r >= 0)
                return r;
        /* numatunectl learns the file's name from us, and is in another folder. */
        if (options.config && options.config[0] != '/' && (config = realpath(options.config, NULL)))
                options.config = config;
        signal(SIGPIPE, SIG_IGN);
        /* Workers are short-lived, and their arenas would not be. */
        mallopt(M_ARENA_MAX, 1);

        if (manager_open(&manager, &options) < 0 || (options.revert ? revert(&manager) : manager_run(&manager)) < 0)
                return EXIT_FAILURE;
        if (!options.oneshot)
                return EXIT_SUCCESS;
        return manager.n_failed > 0 || (!options.revert &&
                                        (manager.failing || manager.status.store_error < 0 ||
                                         manager.world.rules.mistakes.n > 0 || world_is_unsafe(&manager.world)))
                       ? EXIT_FAILURE
                       : EXIT_SUCCESS;
}
