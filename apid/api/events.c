#include "apid/api/events.h"

#include "apid/api/handlers.h"
#include "common/json.h"
#include "common/packed.h"
#include "proto/event.h"

/* A column that is not here is undefined. */
static const char samples[] =
    "{\"clientid\": \"c_emqx\", \"username\": \"u_emqx\", \"peername\": \"127.0.0.1:52918\","
    " \"peerhost\": \"127.0.0.1\", \"sockname\": \"127.0.0.1:1883\", \"proto_name\": \"MQTT\", "
    "\"proto_ver\": 5,"
    " \"keepalive\": 60, \"clean_start\": true, \"expiry_interval\": 3600, \"receive_maximum\": 32,"
    " \"is_bridge\": false, \"is_anonymous\": false, \"is_superuser\": false, \"client_attrs\": {},"
    " \"reason\": \"normal\", \"reason_code\": \"success\", \"action\": \"publish\", \"result\": \"allow\","
    " \"authz_source\": \"built_in_database\", \"topic\": \"t/a\", \"qos\": 1,"
    " \"id\": \"0005e27c1d24e440f440000942520000\", \"payload\": \"{\\\"msg\\\":\\\"hello\\\"}\","
    " \"flags\": {\"dup\": false, \"retain\": false}, \"from_clientid\": \"c_emqx_1\","
    " \"from_username\": \"u_emqx_1\", \"conn_props\": {}, \"disconn_props\": {}, \"sub_props\": {},"
    " \"unsub_props\": {}, \"pub_props\": {}, \"puback_props\": {}, \"name\": \"disk_filling:ruled\","
    " \"message\": \"the store is 80% full\", \"details\": {\"daemon\": \"ruled\"},"
    " \"connected_at\": 1772352900000, \"disconnected_at\": 1772352960000,"
    " \"publish_received_at\": 1772352930000, \"activated_at\": 1772352900000,"
    " \"deactivated_at\": 1772352960000}";

#define EACH_TYPE(type) \
    for (const struct event_type *type = event_types; type < event_types + EVENT_KINDS; type++)

static struct value sample_of(struct arena *arena, const struct event_type *type)
{
    struct builder columns = builder_object(arena);
    struct value all;
    struct error err;
    if (!json_parse(arena, bytes_of(samples), &all, &err))
        abort();
    builder_append(&columns, BYTES("event"), value_text(type->name));
    for (struct bytes rest = bytes_of(type->columns); rest.data;) {
        struct bytes name = bytes_cut(&rest, ' ');
        builder_append(&columns, name, value_find(all, name));
    }
    return columns.value;
}

static struct value column_names(struct arena *arena, const struct event_type *type)
{
    struct builder names = builder_array(arena);
    for (struct bytes rest = bytes_of(arena_printf(arena, "event %s timestamp node metadata", type->columns));
         rest.data;)
        builder_add(&names, value_string(bytes_cut(&rest, ' ')));
    return names.value;
}

static const char *type_name(struct arena *arena, const struct event_type *type)
{
    char *name = (char *)arena_printf(arena, "%s", type->name);
    *strchrnul(name, '.') = '_';
    return name;
}

bool events_list(struct request *request)
{
    struct arena *arena = &request->arena;
    struct builder all = builder_array(arena);
    EACH_TYPE(type)
    {
        const char *example = arena_printf(arena, "SELECT * FROM \"%s\"", type->topic);
        builder_add(&all,
                    OBJECT(arena, {"event", value_text(type->topic)}, {"alias", value_text(type->alias)},
                           {"event_type", value_text(type_name(arena, type))},
                           {"title", value_text(type->name)}, {"description", value_text(type->doc)},
                           {"columns", column_names(arena, type)}, {"test_columns", sample_of(arena, type)},
                           {"sql_example", value_text(example)}));
    }
    return reply(request, 200, all.value);
}

bool events_v1_list(struct request *request)
{
    struct arena *arena = &request->arena;
    struct builder all = builder_array(arena);
    EACH_TYPE(type)
    builder_add(&all,
                OBJECT(arena, {"name", value_text(type->topic)}, {"fields", column_names(arena, type)}));
    return reply(request, 200, all.value);
}

bool events_is_sample(struct value context)
{
    struct value type = value_get(context, "event_type");
    return value_is_set(type) && !bytes_is_nocase(value_bytes(type), "message_publish");
}

static const struct event_type *find_type(struct request *request, struct bytes name)
{
    EACH_TYPE(type)
    if (bytes_is_nocase(name, type_name(&request->arena, type)) ||
        bytes_is_nocase(name, strrchr(type->topic, '/') + 1))
        return type;
    error_set(&request->err, ERR_INVALID,
              "event_type: expected message_publish, or one that /api/v5/rule_events lists");
    return NULL;
}

static bool has_column(struct value columns, struct bytes name)
{
    EACH_MEMBER(column, columns)
        if (bytes_equal(column->key, name))
            return true;
    return false;
}

bool events_make_sample(struct request *request, struct value *context)
{
    struct arena *arena = &request->arena;
    const struct event_type *type = find_type(request, value_bytes(value_get(*context, "event_type")));
    if (!type)
        return false;
    struct value columns = sample_of(arena, type), payload = value_get(*context, "payload");
    struct value given = value_with(arena, *context, "event_type", UNDEFINED);
    if (value_is_set(payload) && payload.type != VALUE_STRING)
        given = value_with(arena, given, "payload", value_string(json_text(arena, payload)));
    EACH_MEMBER(member, given)
        if (!has_column(columns, member->key))
            return error_set(&request->err, ERR_INVALID, "%.*s: is no column of %s",
                             SHOW(bytes_head_of_text(member->key, 128)), type->topic);
    SCOPED(buffer) packed = {0};
    value_pack(&packed, with_members(arena, columns, given));
    *context = OBJECT(arena, {"event", value_bool(true)}, {"topic", value_text(type->topic)},
                      {"payload", value_string(arena_copy(arena, buffer_bytes(&packed)))});
    return true;
}
