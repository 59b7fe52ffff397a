#include "apid/flow/names.h"

#include "apid/flow/connections.h"
#include "apid/flow/fault.h"

static bool declares(const struct flow *flow, const char *kind, struct bytes name)
{
    EACH_ITEM(item, value_get(flow->report, "declares"))
        if (bytes_is(text_in(*item, "kind"), kind) && bytes_equal(text_in(*item, "name"), name))
            return true;
    return false;
}

/* The draft's own old version is on its way out. */
static const struct flow *other_declaring(const struct flow *draft, struct value item)
{
    const struct declaration *found = flow_declaring(text_in(item, "kind"), text_in(item, "name"));
    return found && !bytes_equal(found->flow->id, draft->id) ? found->flow : NULL;
}

static bool check_link(const struct flow *draft, struct value use, struct error *err)
{
    return other_declaring(draft, use) || declares(draft, "link", text_in(use, "name")) ||
           error_set(err, ERR_INVALID, "no flow has a link_in named \"%.*s\"", SHOW(text_in(use, "name")));
}

static const struct flow *find_named(struct bytes name, struct error *err)
{
    const struct flow *flow = flow_find(name);
    if (!flow)
        error_set(err, ERR_INVALID, "there is no flow \"%.*s\"; deploy that first",
                  SHOW(bytes_head_of_text(name, 256)));
    return flow;
}

bool names_check_input(struct bytes id, struct error *err)
{
    const struct flow *flow = find_named(id, err);
    return flow && (declares(flow, "input", id) ||
                    error_set(err, ERR_INVALID, "the flow \"%.*s\" has no flow_input", SHOW(id)));
}

static bool check_flow(const struct flow *draft, struct value use, struct error *err)
{
    (void)draft;
    struct bytes name = text_in(use, "name");
    const struct flow *flow = find_named(name, err);
    if (!flow)
        return false;
    if (!value_is_true(value_get(use, "runs")))
        return true;
    if (value_is_true(value_get(flow->doc, "root")))
        return error_set(err, ERR_INVALID, "\"%.*s\" is a root flow, which no other may run", SHOW(name));
    return names_check_input(name, err);
}

static bool check_connection(const struct flow *draft, struct value use, struct error *err)
{
    (void)draft;
    SCOPED(arena) arena = {0};
    struct bytes name = text_in(use, "name"), wanted = text_in(use, "type");
    const struct object *connection = config_find(OBJECT_CONNECTION, name);
    if (!connection)
        return error_set(err, ERR_INVALID,
                         "there is no connection \"%.*s\"; create it at /api/v1/connections", SHOW(name));
    struct bytes type = connection_type(object_value(connection, &arena));
    return bytes_equal(type, wanted) ||
           error_set(err, ERR_INVALID, "\"%.*s\" is a connection of type %.*s, not %.*s", SHOW(name),
                     SHOW(type), SHOW(wanted));
}

static bool check_endpoint(const struct flow *draft, struct value use, struct error *err)
{
    (void)draft;
    return config_find(OBJECT_ENDPOINT, text_in(use, "name")) ||
           error_set(err, ERR_INVALID,
                     "there is no endpoint \"%.*s\"; create it at /api/v1/webhook-endpoints",
                     SHOW(text_in(use, "name")));
}

static const struct {
    const char *kind;
    bool (*check)(const struct flow *draft, struct value use, struct error *err);
} checks[] = {
    {"connection", check_connection},
    {"endpoint", check_endpoint},
    {"flow", check_flow},
    {"link", check_link},
};

struct value names_check(struct arena *arena, const struct flow *draft)
{
    EACH_ITEM(item, value_get(draft->report, "declares")) {
        const struct flow *owner = other_declaring(draft, *item);
        if (owner)
            return fault_at(arena, "invalid", *item, "the flow \"%s\" has a %.*s named \"%.*s\" already",
                            owner->id.data, SHOW(text_in(*item, "kind")), SHOW(text_in(*item, "name")));
    }
    struct error err;
    EACH_ITEM(use, value_get(draft->report, "uses"))
        for (size_t i = 0; i < ARRAY_LEN(checks); i++)
            if (bytes_is(text_in(*use, "kind"), checks[i].kind) && !checks[i].check(draft, *use, &err))
                return fault_at(arena, "invalid", *use, "%s", err.message);
    return UNDEFINED;
}
