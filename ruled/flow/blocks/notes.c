/* The blocks that write for people: log and debug. */
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"

struct log {
    const char *given;
    unsigned level;
    const struct template *text;
};

static const char *const levels[] = {"info", "notice", "warn", "err", NULL};

static const struct field log_fields[] = {
    FIELD_AS(log, given, "text", .preset = "{{ msg.payload }}", .max = 512, .in_characters = true,
             .doc = "A template."),
    FIELD(log, level, .choices = levels, .preset = "info", .doc = "The line's priority."),
    {0},
};

static bool prepare_log(struct setup *setup, void *config)
{
    struct log *own = config;
    return setup_template(setup, "text", own->given, PLACE_TEXT, &own->text);
}

static void run_log(struct visit *visit)
{
    const struct log *own = visit->block->config;
    struct bytes text;
    if (!block_render(visit, own->text, &text))
        return;
    block_log(visit, SHELF_LOG, levels[own->level], text);
    block_pass(visit, PORT_OUT, visit->msg);
}

const struct block_type log_block = {
    .name = "log",
    .doc = "Writes a line to the flow's log.",
    .category = ACTION,
    .fields = log_fields,
    .config_size = sizeof(struct log),
    .prepare = prepare_log,
    .run = run_log,
};

struct debug {
    const char *given;
    bool active;
    const struct operand *property;
};

static const struct field debug_fields[] = {
    FIELD_AS(debug, given, "property", .preset = "msg.payload", .max = 1024, .doc = "msg, or a path."),
    FIELD(debug, active, .preset = "true", .doc = "Whether it shows messages."),
    {0},
};

static bool prepare_debug(struct setup *setup, void *config)
{
    struct debug *own = config;
    setup->block->is_muted = !own->active;
    return setup_operand(setup, "property", OBJECT(setup->arena, {"path", value_text(own->given)}),
                         &own->property);
}

/* A switch that was made without saving holds until the flow's next version. */
static void install_debug(struct block *block)
{
    SCOPED(arena) arena = {0};
    struct value choice = slot_value(shelf_find(block->flow->shelves[SHELF_MUTED], block->id), &arena);
    if (choice.len && choice.items[0].integer == block->flow_version)
        block->is_muted = value_is_true(choice.items[1]);
}

static void run_debug(struct visit *visit)
{
    const struct debug *own = visit->block->config;
    struct value value;
    if (!visit->block->is_muted && block_evaluate(visit, own->property, &value))
        block_note(visit, SHELF_DEBUG, "debug",
                   OBJECT(visit->arena, {"topic", value_get(visit->msg, "topic")},
                          {"value", value.type ? value : NULL_VALUE}));
}

const struct block_type debug_block = {
    .name = "debug",
    .doc = "Shows the messages that reach it.",
    .category = ACTION,
    .has_no_out = true,
    .fields = debug_fields,
    .config_size = sizeof(struct debug),
    .prepare = prepare_debug,
    .install = install_debug,
    .run = run_debug,
};
