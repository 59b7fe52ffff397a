#include <stdio.h>

#include "common/settings.h"
#include "ctl/command.h"

static const char *const type_names[] = {
    [FIELD_TEXT] = "text",     [FIELD_BOOL] = "boolean",         [FIELD_INT] = "integer",
    [FIELD_FLOAT] = "number",  [FIELD_DURATION] = "duration",    [FIELD_SIZE] = "size",
    [FIELD_CHOICE] = "one of", [FIELD_TEXTS] = "array of texts", [FIELD_TEXT_MAP] = "table of texts",
    [FIELD_ANY] = "any",       [FIELD_TABLE] = "table",          [FIELD_TABLES] = "array of tables",
};

static void print_row(const char *key, const struct field *field)
{
    printf("| `%s` | %s", key, type_names[field->type]);
    for (size_t i = 0; field->choices && field->choices[i]; i++)
        printf("%s `%s`", i ? "," : "", field->choices[i]);
    printf(field->preset && *field->preset ? " | `%s`" : " |", field->preset);
    printf(" | %s |\n", field->doc ? field->doc : "");
}

static void print_rows(struct arena *arena, const char *prefix, const struct field *fields)
{
    for (const struct field *field = fields; field->name; field++) {
        const char *key = arena_printf(arena, "%s%s", prefix, field->name);
        if (field->doc || !field->fields)
            print_row(key, field);
        if (field->fields)
            print_rows(arena, arena_printf(arena, "%s.", key), field->fields);
    }
}

static int list_settings(int argc, char **argv)
{
    (void)argv;
    if (argc != 1)
        return command_misused(&settings_command);
    SCOPED(arena) arena = {0};
    puts("| Key | Type | Default | Meaning |\n|---|---|---|---|");
    print_rows(&arena, "", settings_fields);
    return EXIT_SUCCESS;
}

const struct command settings_command = {
    .name = "settings",
    .arguments = "",
    .summary = "List every key of the configuration file.",
    .details = "Prints a Markdown table of the keys, their types, defaults and meanings.\n",
    .run = list_settings,
};
