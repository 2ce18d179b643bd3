/* SPDX-License-Identifier: MIT */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/log.h"
#include "manager.h"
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

/* Each watched interrupt costs a descriptor. The low soft limit is for programs that use select(). */
static void raise_descriptor_limit(void) {
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
                return;
        limit.rlim_cur = limit.rlim_max;
        (void) setrlimit(RLIMIT_NOFILE, &limit);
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
        raise_descriptor_limit();

        return manager_open(&manager, &options) < 0 || manager_run(&manager) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
