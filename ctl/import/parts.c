#include "ctl/import/parts.h"

#include "common/json.h"
#include "ctl/import/lines.h"

#define DROPS_OLDEST "past it the oldest rows are dropped"
#define GIVES_UP "rows become dead letters while the target is down"

/* With `weak` values a setting weakens the promise only at those; otherwise at any but the `sound` one. */
static const struct weakness {
    enum part part;
    const char *path, *effect, *weak, *sound;
} weaknesses[] = {
    {PART_ACTIONS, "resource_opts.request_ttl", "a row that has waited so long is dropped",
     .sound = "infinity"},
    {PART_ACTIONS, "resource_opts.max_buffer_bytes", DROPS_OLDEST},
    {PART_ACTIONS, "resource_opts.max_buffer_rows", DROPS_OLDEST},
    {PART_ACTIONS, "resource_opts.max_retries", GIVES_UP},
    {PART_ACTIONS, "parameters.max_attempts", GIVES_UP},
    {PART_ACTIONS, "parameters.qos", "the other broker does not promise to keep the message", "0"},
    {PART_ACTIONS, "parameters.required_acks", "Kafka may lose what it has taken", "leader_only none"},
    {PART_ACTIONS, "parameters.delivery_mode", "RabbitMQ loses the message if it restarts", "non_persistent"},
    {PART_SOURCES, "parameters.qos", "nothing is acknowledged, and messages may be dropped", "0"},
    {PART_CONNECTORS, "clean_start", "a source misses what is published while Weir is away", "true"},
};

static const struct weakness weak_republish = {PART_RULES, "args.qos",
                                               "a republished message is not kept for anyone", "0"};

static void name_if_weak(struct plan *plan, const char *at, const struct weakness *weakness,
                         struct value value)
{
    for (struct bytes path = bytes_of(weakness->path); path.data;)
        value = value_find(value, bytes_cut(&path, '.'));
    if (!value_is_set(value))
        return;
    const char *text = value.type == VALUE_STRING ? value.chars : json_text(&plan->arena, value).data;
    if (weakness->weak ? is_among(weakness->weak, text) : !bytes_is(bytes_of(weakness->sound), text))
        plan_note(plan, at, "%s = %s weakens the promise: %s", weakness->path, text, weakness->effect);
}

struct bytes part_id(struct arena *arena, struct value body)
{
    struct value id = value_get(body, "id");
    if (value_is_set(id))
        return arena_copy(arena, value_bytes(id));
    return bytes_of(arena_printf(arena, "%.*s:%.*s", SHOW(value_bytes(value_get(body, "type"))),
                                 SHOW(value_bytes(value_get(body, "name")))));
}

void part_add(struct plan *plan, enum part part, const char *at, struct value body)
{
    VECTOR_ADD(&plan->parts[part], (struct posting){at, body});
    for (size_t i = 0; i < ARRAY_LEN(weaknesses); i++)
        if (weaknesses[i].part == part)
            name_if_weak(plan, at, &weaknesses[i], body);
    EACH_ITEM(action, value_get(body, "actions"))
        name_if_weak(plan, at, &weak_republish, *action);
}
