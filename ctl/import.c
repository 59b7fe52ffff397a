#include <stdio.h>

#include "common/file.h"
#include "common/settings.h"
#include "ctl/command.h"
#include "ctl/import/formats.h"
#include "ctl/import/send.h"
#include "ctl/import/toml.h"

struct import_options {
    const char *file, *output;
    const struct format *format;
    bool dry_run;
    struct rest_options rest;
};

static const struct format *const formats[] = {&nanomq_format, &mosquitto_format, NULL};

static const struct format *format_named(const char *name)
{
    const struct format *const *each = formats;
    while (*each && strcmp((*each)->name, name) != 0)
        each++;
    return *each;
}

static const struct format *format_of(const struct line *lines)
{
    const struct format *const *each = formats;
    while (*each && !(lines && (*each)->recognises(lines)))
        each++;
    return *each;
}

static bool read_options(int argc, char **argv, struct import_options *options)
{
    static const struct option table[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"dry-run", no_argument, NULL, 'n'},
        REST_OPTIONS,
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "c:o:", table, NULL)) != -1;) {
        if (option == 'f' && format_named(optarg))
            options->format = format_named(optarg);
        else if (option == 'o')
            options->output = optarg;
        else if (option == 'n')
            options->dry_run = true;
        else if (!rest_take_option(&options->rest, option))
            return false;
    }
    options->file = argv[optind];
    return optind == argc - 1;
}

static bool make_plan(struct plan *plan, const struct import_options *options)
{
    const struct line *lines;
    if (!settings_load(&plan->arena, options->rest.config, &plan->err) ||
        !settings_document(&plan->arena, options->rest.config, &plan->settings, &plan->err) ||
        !lines_read(&plan->arena, options->file, &lines, &plan->err))
        return false;
    const struct format *format = options->format ?: format_of(lines);
    if (!format)
        return error_set(&plan->err, ERR_INVALID,
                         "%s: cannot tell whose configuration this is; give --format mosquitto or nanomq",
                         lines ? lines->at : options->file);
    return format->read(plan, lines);
}

static bool check_output(struct plan *plan, const char *path, struct bytes text)
{
    struct bytes old;
    if (!file_read(&plan->arena, path, &old, &plan->err))
        return plan->err.code == ERR_NOT_FOUND;
    return !old.len || bytes_equal(old, text) ||
           error_set(&plan->err, ERR_EXISTS, "%s exists and differs; remove it, or name another file", path);
}

/* The settings come last: they may open listeners that only the access rules make safe. */
static bool carry_out(struct plan *plan, const struct import_options *options)
{
    SCOPED(buffer) text = {0};
    toml_write(&text, plan->settings, "");
    toml_write(&text, plan->dormant, "# ");
    if (options->dry_run)
        send_describe(plan);
    else if ((options->output && !check_output(plan, options->output, buffer_bytes(&text))) ||
             !send_plan(plan, &options->rest))
        return false;
    if (options->output && !options->dry_run)
        return file_replace(options->output, buffer_bytes(&text), 0600, &plan->err);
    return (fputs(buffer_text(&text), stdout) >= 0 && fflush(stdout) == 0) ||
           error_set(&plan->err, ERR_SYSTEM, "cannot write the settings: %m");
}

static int import(int argc, char **argv)
{
    struct import_options options = {0};
    if (!read_options(argc, argv, &options))
        return command_misused(&import_command);
    SCOPED(plan) plan = {0};
    bool planned = make_plan(&plan, &options);
    if (planned)
        fputs(buffer_text(&plan.notes), stderr);
    if (planned && carry_out(&plan, &options))
        return EXIT_SUCCESS;
    fprintf(stderr, "weir: %s\n", plan.err.message);
    return planned ? EXIT_FAILURE : EXIT_USAGE;
}

const struct command import_command = {
    .name = "import",
    .arguments = "FILE [--format NAME] [--output FILE] [--dry-run] [--config FILE] [OPTION...]",
    .summary = "Take over a Mosquitto configuration, or NanoMQ's webhook settings.",
    .details = "  --format NAME    mosquitto or nanomq. By default it is told from the file.\n"
               "  --output FILE    Write the settings to this new file, not to standard output.\n"
               "  --dry-run        Show everything, but send nothing and write no file.\n" REST_HELP "\n"
               "Users and access rules go to the running Weir. The settings are those of --config, with the\n"
               "imported ones laid over them. What is not carried over is named on standard error.\n",
    .run = import,
};
