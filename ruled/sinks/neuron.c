/* The neuron sink: makes a write command of each row, one on each line of what the worker gets. */
#include "ruled/sinks/type.h"

struct neuron {
    const char *node_name, *group_name;
    struct texts tag_names;
    bool is_raw;
    struct dynamic node, group, *tags;
};

static const struct field neuron_fields[] = {
    FIELD_AS(neuron, node_name, "nodeName"),
    FIELD_AS(neuron, group_name, "groupName"),
    FIELD_AS(neuron, tag_names, "tags", .max = 4096),
    FIELD_AS(neuron, is_raw, "raw"),
    {0},
};

static bool compile_name(const struct neuron *neuron, struct arena *arena, const char *name, const char *text,
                         struct dynamic *out, struct error *err)
{
    return (text || neuron->is_raw || error_set(err, ERR_INVALID, "%s: is required without raw", name)) &&
           dynamic_compile(arena, name, text, GO_TOPIC, out, err);
}

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    struct neuron *neuron = ARENA_NEW(arena, neuron);
    bool compiled = fields_load(neuron_fields, given, arena, neuron, err) &&
                    shape_check_unencoded(step->sink->shape, err) &&
                    compile_name(neuron, arena, "nodeName", neuron->node_name, &neuron->node, err) &&
                    compile_name(neuron, arena, "groupName", neuron->group_name, &neuron->group, err);
    neuron->tags = arena_alloc(arena, neuron->tag_names.count * sizeof(struct dynamic));
    for (size_t i = 0; compiled && i < neuron->tag_names.count; i++)
        compiled = compile_name(neuron, arena, "tags", neuron->tag_names.items[i], &neuron->tags[i], err);
    return compiled ? neuron : NULL;
}

static void add_tag(struct builder *tags, struct bytes name, struct value value)
{
    if (value_is_set(value))
        builder_add(tags, OBJECT(tags->arena, {"tag_name", value_string(name)}, {"value", value}));
}

static bool make_command(const struct sending *sending, struct value *row, struct error *err)
{
    const struct neuron *neuron = sending->own;
    struct builder tags = builder_array(sending->arena);
    struct bytes node, group, name;
    if (!dynamic_render(&neuron->node, sending, &node, err) ||
        !dynamic_render(&neuron->group, sending, &group, err))
        return false;
    for (size_t i = 0; i < neuron->tag_names.count; i++) {
        if (!dynamic_render(&neuron->tags[i], sending, &name, err))
            return false;
        add_tag(&tags, name, value_find(*row, name));
    }
    EACH_MEMBER(column, neuron->tag_names.count ? UNDEFINED : *row)
        add_tag(&tags, column->key, column->value);
    *row = OBJECT(sending->arena, {"group_name", value_string(group)}, {"node_name", value_string(node)},
                  {"tags", tags.value});
    return tags.value.len || error_set(err, ERR_INVALID, "the row has a value for no tag");
}

static bool render(const struct sending *sending, struct row *row, struct error *err)
{
    SCOPED(buffer) lines = {0};
    struct value data;
    if (!shape_apply(sending->step->sink->shape, sending->arena, sending->data, sending->time, &data, err))
        return false;
    EACH_ITEM(each, data.type == VALUE_ARRAY ? data : value_array(&data, 1)) {
        struct value command = *each;
        if (!((const struct neuron *)sending->own)->is_raw && !make_command(sending, &command, err))
            return false;
        json_write(&lines, command, JSON_WHOLE_FLOATS_BARE);
        buffer_add_char(&lines, '\n');
    }
    row->body = arena_copy(sending->arena, buffer_bytes(&lines));
    return true;
}

static bool write_tags(const struct sending *sending, struct error *err)
{
    return sending_forward(sending, render, false, err);
}

const struct sink_type neuron_sink = {"neuron", compile, write_tags};
