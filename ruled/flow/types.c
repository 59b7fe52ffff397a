#include "ruled/flow/types.h"

#include "ruled/flow/flow.h"

/* clang-format off */
static const struct block_type *const types[] = {
    &catch_block,
    &change_block,
    &debug_block,
    &delay_block,
    &emit_event_block,
    &event_block,
    &flow_enable_block,
    &flow_input_block,
    &function_block,
    &hook_block,
    &http_request_block,
    &http_response_block,
    &join_block,
    &link_call_block,
    &link_in_block,
    &link_out_block,
    &log_block,
    &mqtt_in_block,
    &mqtt_out_block,
    &named_timer_block,
    &on_change_block,
    &rate_limit_block,
    &run_flow_block,
    &schedule_block,
    &set_variable_block,
    &split_block,
    &switch_block,
    &timer_block,
    &tsdb_write_block,
    &webhook_block,
};
/* clang-format on */

const struct block_type *block_type_find(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (bytes_is(name, types[i]->name))
            return types[i];
    SCOPED(buffer) known = {0};
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", types[i]->name);
    error_set(err, ERR_INVALID, "there is no block \"%.*s\"; there are %s",
              SHOW(bytes_head_of_text(name, 40)), buffer_text(&known));
    return NULL;
}

static struct value describe(const struct block_type *type, struct arena *arena)
{
    static const char *const categories[] = {[TRIGGER] = "trigger", [LOGIC] = "logic", [ACTION] = "action"};
    struct builder ports = builder_array(arena);
    if (!type->has_no_out)
        builder_add(&ports, value_text("out"));
    for (const char *const *name = type->ports; name && *name; name++)
        builder_add(&ports, value_text(*name));
    builder_add(&ports, value_text("error"));
    return OBJECT(arena, {"type", value_text(type->name)},
                  {"category", value_text(categories[type->category])}, {"doc", value_text(type->doc)},
                  {"risk", value_text(risk_names[type->risk])}, {"ports", ports.value},
                  {"config", fields_schema(arena, type->fields)});
}

struct value block_types_describe(struct arena *arena)
{
    struct builder all = builder_array(arena);
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        builder_add(&all, describe(types[i], arena));
    return all.value;
}
