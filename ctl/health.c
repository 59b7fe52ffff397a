#include <stdio.h>

#include "ctl/command.h"
#include "ctl/rest.h"

static int health(int argc, char **argv)
{
    static const struct option table[] = {REST_OPTIONS, {0}};
    struct rest_options options = {.is_keyless = true, .patience_ms = 5000};
    for (int option; (option = getopt_long(argc, argv, "c:", table, NULL)) != -1;)
        if (!rest_take_option(&options, option))
            return command_misused(&health_command);
    struct error err = {0};
    AUTO(rest) rest = rest_open(&options, &err);
    if (rest && rest_send(rest, "GET", "/healthz", UNDEFINED, &err))
        return puts("ok") < 0;
    fprintf(stderr, "weir: %s\n", err.message);
    return EXIT_FAILURE;
}

const struct command health_command = {
    .name = "health",
    .arguments = "[OPTION...]",
    .summary = "Exit with 0 if all four daemons are ready, and else with 1. It needs no key.",
    .details = REST_HELP,
    .run = health,
};
