/* command: one subcommand of `weir`. Each is one file, and one row in main.c. */
#pragma once

enum { EXIT_USAGE = 2 }; /* a bad command line or configuration */

struct command {
    const char *name, *arguments, *summary;
    const char *details; /* the rest of its --help */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command run_command, settings_command, keygen_command, import_command;
extern const struct command health_command;

/* Says how the command is used, on standard error, and returns EXIT_USAGE. */
int command_misused(const struct command *command);
