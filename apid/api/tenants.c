/* /api/v5/mt */
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/tenant.h"

enum { MAX_NAME_LEN = 128 };

static bool check_new_name(struct bytes name, struct error *err)
{
    for (const char *const *word = CHOICES("global", "undefined", "null", "none"); *word; word++)
        if (bytes_is(name, *word))
            return error_set(err, ERR_INVALID, "the name \"%s\" is reserved", *word);
    size_t characters = 0;
    for (size_t i = 0; i < name.len; i++)
        characters += ((uint8_t)name.data[i] & 0xc0) != 0x80;
    if (characters > MAX_NAME_LEN)
        return error_set(err, ERR_INVALID, "a tenant's name has at most %d characters", MAX_NAME_LEN);
    return config_check_id(name, err) || error_prefix(err, "a tenant's name");
}

bool tenants_create_then(struct request *request, handler_fn *then)
{
    struct bytes name = request_id(request);
    struct error unknown;
    if (!check_new_name(name, &request->err))
        return false;
    if (tenant_check(name, &unknown))
        return error_set(&request->err, ERR_CONFLICT, "the tenant \"%s\" already exists", name.data);
    if (tenant_count() >= MAX_TENANTS)
        return error_set(&request->err, ERR_INVALID, "there can be at most %d tenants", MAX_TENANTS);
    config_stage(OBJECT_TENANT, name, value_object(NULL, 0));
    return config_commit(request, then);
}

bool tenants_create(struct request *request)
{
    return tenants_create_then(request, reply_no_content);
}

bool tenants_delete(struct request *request)
{
    static const enum object_kind held[] = {OBJECT_USER, OBJECT_ACL, OBJECT_RULE};
    struct bytes tenant = tenant_key(request_id(request));
    if (!tenant.len)
        return error_set(&request->err, ERR_INVALID, "the default tenant cannot be deleted");
    config_stage(OBJECT_TENANT, tenant, UNDEFINED);
    for (size_t i = 0; i < ARRAY_LEN(held); i++)
        CONFIG_EACH(object, held[i])
            if (bytes_equal(object->key.tenant, tenant))
                config_stage_in(tenant, held[i], object->key.id, UNDEFINED);
    return config_commit(request, reply_no_content);
}

struct cursor {
    const char *last;
    int64_t limit;
};

#define CURSOR_FIELDS(key)                                                  \
    FIELD_AS(cursor, last, key, .doc = "Only those that sort after this."), \
        FIELD(cursor, limit, .preset = "100", .min = 1, .max = 1000, .doc = "The most to show.")

const struct field tenant_cursor_fields[] = {CURSOR_FIELDS("last_ns"), {0}};
const struct field client_cursor_fields[] = {CURSOR_FIELDS("last_clientid"), {0}};

static int compare_names(const void *a, const void *b)
{
    return bytes_compare(value_bytes(*(const struct value *)a), value_bytes(*(const struct value *)b));
}

static bool reply_after_cursor(struct request *request, const struct field *fields, struct value names)
{
    struct cursor cursor = {0};
    if (!request_load(request, fields, request_typed_query(request, fields), &cursor))
        return false;
    struct builder later = builder_array(&request->arena);
    EACH_ITEM(name, names)
        if (!cursor.last || bytes_compare(value_bytes(*name), bytes_of(cursor.last)) > 0)
            builder_add(&later, *name);
    if (later.value.len)
        qsort((struct value *)later.value.items, later.value.len, sizeof(struct value), compare_names);
    return reply(request, 200, value_array(later.value.items, MIN(later.value.len, (size_t)cursor.limit)));
}

bool tenants_list(struct request *request)
{
    struct builder names = builder_array(&request->arena);
    builder_add(&names, tenant_shown(BYTES("")));
    CONFIG_EACH(tenant, OBJECT_TENANT)
        if (tenant_key(tenant->key.id).len)
            builder_add(&names, value_string(tenant->key.id));
    return reply_after_cursor(request, tenant_cursor_fields, names.value);
}

static bool check_path(struct request *request)
{
    if (tenant_check(request_id(request), &request->err))
        return true;
    request->err.code = ERR_NOT_FOUND;
    return false;
}

/* The default tenant has an object, named "default", only once it has been given a limit. */
static struct bytes id_of_path(const struct request *request)
{
    return value_bytes(tenant_shown(tenant_key(request_id(request))));
}

bool tenants_read_config(struct request *request)
{
    struct arena *arena = &request->arena;
    const struct object *tenant = config_find(OBJECT_TENANT, id_of_path(request));
    struct value most = tenant ? value_get(object_value(tenant, arena), "max_sessions") : UNDEFINED;
    struct value session =
        OBJECT(arena, {"max_sessions", value_is_set(most) ? most : value_text("infinity")});
    return check_path(request) && reply(request, 200, OBJECT(arena, {"session", session}));
}

struct tenant_config {
    struct tenant_sessions {
        struct value max_sessions;
    } session;
};

static const struct field session_fields[] = {
    FIELD(tenant_sessions, max_sessions, .required = true, .doc = "A number, or \"infinity\"."),
    {0},
};

const struct field tenant_config_fields[] = {FIELD(tenant_config, session, .fields = session_fields), {0}};

bool tenants_update_config(struct request *request)
{
    struct tenant_config given = {0};
    if (!check_path(request) || !request_load(request, tenant_config_fields, request->body, &given))
        return false;
    struct value most = given.session.max_sessions;
    if (bytes_is(value_bytes(most), "infinity"))
        most = UNDEFINED;
    else if (most.type != VALUE_INT || most.integer < 1)
        return error_set(&request->err, ERR_INVALID,
                         "session.max_sessions: expected a number from 1, or \"infinity\"");
    config_stage(OBJECT_TENANT, id_of_path(request), OBJECT(&request->arena, {"max_sessions", most}));
    return config_commit(request, tenants_read_config);
}

static bool ask_about_tenant(struct request *request, const char *method, result_fn *then)
{
    struct value tenant = OBJECT(&request->arena, {"tenant", value_string(tenant_key(request_id(request)))});
    return check_path(request) && ask(request, ROLE_MQTTD, method, tenant, then);
}

static bool reply_clients(struct request *request, struct value ids)
{
    return reply_after_cursor(request, client_cursor_fields, ids);
}

bool tenants_list_clients(struct request *request)
{
    return ask_about_tenant(request, "tenant.clients", reply_clients);
}

bool tenants_count_clients(struct request *request)
{
    return ask_about_tenant(request, "tenant.count", reply_result);
}

static bool reply_accepted(struct request *request, struct value result)
{
    (void)result;
    return reply(request, 202, UNDEFINED);
}

bool tenants_kick_clients(struct request *request)
{
    return ask_about_tenant(request, "tenant.kick", reply_accepted);
}
