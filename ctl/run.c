#include <getopt.h>
#include <stdio.h>

#include "common/settings.h"
#include "ctl/child.h"
#include "ctl/command.h"
#include "ctl/supervisor.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"check-config", no_argument, NULL, 'k'},
        {"apply", required_argument, NULL, 'a'},
        {0},
    };
    const char *config = getenv("WEIR_CONFIG");
    const char *to_apply = NULL;
    bool check_only = false;
    for (int option; (option = getopt_long(argc, argv, "c:", options, NULL)) != -1;) {
        if (option == 'c')
            config = optarg;
        else if (option == 'a')
            to_apply = optarg;
        else if (option == 'k')
            check_only = true;
        else
            return command_misused(&run_command);
    }
    if (optind < argc || (check_only && to_apply))
        return command_misused(&run_command);

    SCOPED(arena) arena = {0};
    struct error err = {0};
    const struct settings *settings = settings_load(&arena, config, &err);
    if (!settings) {
        fprintf(stderr, "weir: %s\n", err.message);
        return EXIT_USAGE;
    }
    log_open("weir", settings->logging.level);
    if (check_only) /* these two know the certificates */
        return child_check(&arena, "mqttd", config) && child_check(&arena, "apid", config) ? puts("ok") < 0
                                                                                           : EXIT_USAGE;
    return supervise(&arena, config, settings->sinkd.workers, to_apply);
}

const struct command run_command = {
    .name = "run",
    .arguments = "[--config FILE] [--check-config | --apply FILE]",
    .summary = "Run all four daemons in the foreground, and restart any that dies.",
    .details = "  --config FILE    The settings, in TOML. By default WEIR_CONFIG; with neither, the defaults "
               "apply.\n"
               "  --check-config   Print ok, or what is wrong with the file, and start nothing.\n"
               "  --apply FILE     Apply this file once the daemons are ready, and stop if it is bad.\n"
               "\n"
               "WEIR_API_KEY sets the first API key. SIGINT or SIGTERM stops the daemons in order.\n"
               "SIGHUP has them read their certificates again.\n",
    .run = run,
};
