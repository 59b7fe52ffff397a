#include "ruled/flow/calls/named.h"

const struct field named_fields[] = {
    NAMED_FIELDS,
    {0},
};

/* A template that is one placeholder stands for that value, with its type. */
static struct value as_operand(struct arena *arena, struct value given)
{
    struct bytes text = value_bytes(given);
    if (!text.data)
        return given.type == VALUE_OBJECT ? given : OBJECT(arena, {"const", given});
    const char *end = memmem(text.data, text.len, "}}", 2);
    if (!bytes_start(text, BYTES("{{")) || end != text.data + text.len - 2)
        return OBJECT(arena, {"template", given});
    return OBJECT(arena, {"path", value_string(bytes_trim((struct bytes){text.data + 2, text.len - 4}))});
}

bool named_prepare_value(struct setup *setup, const char *field, struct value given,
                         const struct operand **out)
{
    return setup_operand(setup, field, as_operand(setup->arena, given), out);
}

bool named_prepare(struct setup *setup, const char *field, struct tables list)
{
    size_t index = 0;
    EACH_NAMED(each, list)
    if (!named_prepare_value(setup, arena_printf(setup->arena, "%s[%zu].value", field, index++), each->value,
                             &each->operand))
        return false;
    return true;
}

bool named_text(struct visit *visit, const struct named *named, struct bytes *out)
{
    SCOPED(buffer) text = {0};
    struct value value;
    if (!block_evaluate(visit, named->operand, &value))
        return false;
    if (value_is_set(value))
        template_show(&text, value);
    *out = arena_copy(visit->arena, buffer_bytes(&text));
    return true;
}
