#include "apid/openapi/document.h"

#include <ctype.h>
#include <microhttpd.h>
#include <stdlib.h>

#include "apid/http/page.h"
#include "apid/model/tenant.h"
#include "apid/openapi/components.h"
#include "apid/routes.h"
#include "common/json.h"

static const char *const error_shapes[] = {
    [ERRORS_V5] = "Error",
    [ERRORS_V1] = "V1Error",
    [ERRORS_OF_FLOWS] = "FlowError",
    [ERRORS_OF_STREAMS] = "StreamError",
};

static struct value list_of(struct arena *arena, struct value item)
{
    return value_copy(arena, value_array(&item, 1));
}

static struct value content_of(struct arena *arena, const char *media_type, struct value schema)
{
    return OBJECT(arena, {media_type, OBJECT(arena, {"schema", schema})});
}

static struct value content_of_shape(struct arena *arena, const char *shape)
{
    static const struct text_pair others[] = {
        {"text", "text/plain"}, {"events", "text/event-stream"}, {"raw", "*/*"}};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        if (strcmp(shape, others[i].name) == 0)
            return content_of(arena, others[i].text, shape_schema(arena, "string", UNDEFINED));
    return content_of(arena, "application/json", shape_schema(arena, shape, UNDEFINED));
}

/* A status may come again, with another media type. */
static void add_response(struct builder *responses, struct bytes status, const char *shape)
{
    struct arena *arena = responses->arena;
    unsigned code = (unsigned)strtoul(status.data, NULL, 10);
    struct value content = value_get(value_find(responses->value, status), "content");
    builder_put(
        responses, status,
        OBJECT(arena, {"description", value_text(code ? MHD_get_reason_phrase_for(code) : "Refused")},
               {"content", *shape ? with_members(arena, content, content_of_shape(arena, shape)) : content}));
}

static void add_refusal(struct builder *responses, const struct route *route, const char *status)
{
    enum error_form form = error_form_of(bytes_of(route->pattern), (unsigned)strtoul(status, NULL, 10));
    add_response(responses, bytes_of(status), error_shapes[form]);
}

static struct value responses_of(struct arena *arena, const struct route *route)
{
    struct builder responses = builder_object(arena);
    for (struct bytes rest = bytes_of(route->answers); rest.data;) {
        struct bytes shape = bytes_trim(bytes_cut(&rest, ';'));
        for (struct bytes statuses = bytes_cut(&shape, ' '); statuses.data;)
            add_response(&responses, bytes_cut(&statuses, ','), arena_copy(arena, shape).data);
    }
    if (route->access != ANYONE) {
        add_refusal(&responses, route, "401");
        add_refusal(&responses, route, "403");
    }
    add_refusal(&responses, route, "default");
    return responses.value;
}

static struct value parameter(struct arena *arena, struct bytes name, const char *place, struct value schema)
{
    return OBJECT(arena, {"name", value_string(name)}, {"in", value_text(place)},
                  {"required", value_bool(strcmp(place, "path") == 0)},
                  {"description", value_get(schema, "description")},
                  {"schema", value_with(arena, schema, "description", UNDEFINED)});
}

static void add_query(struct builder *parameters, struct outline outline)
{
    EACH_MEMBER(each, value_get(outline_schema(parameters->arena, outline), "properties"))
        builder_add(parameters, parameter(parameters->arena, each->key, "query", each->value));
}

static struct value parameters_of(struct arena *arena, const struct route *route)
{
    struct builder parameters = builder_array(arena);
    for (const char *open = route->pattern; (open = strchr(open, '{')); open++)
        builder_add(&parameters, parameter(arena, (struct bytes){open + 1, strcspn(open + 1, "}")}, "path",
                                           shape_schema(arena, "string", UNDEFINED)));
    if (bytes_contain(bytes_of(route->answers), BYTES("<")))
        add_query(&parameters, (struct outline){page_fields});
    if (route->takes_tenant)
        add_query(&parameters, (struct outline){tenant_fields});
    add_query(&parameters, route->query);
    return parameters.value;
}

/* A client that filled in the defaults would overwrite what is stored. */
static struct value as_patch(struct arena *arena, struct value schema)
{
    struct builder properties = builder_object(arena);
    EACH_MEMBER(each, value_get(schema, "properties"))
        builder_append(&properties, each->key, value_with(arena, each->value, "default", UNDEFINED));
    return value_with(arena, value_with(arena, schema, "required", UNDEFINED), "properties",
                      properties.value);
}

static struct value body_of(struct arena *arena, const struct route *route)
{
    if (route->raw_limit && *route->method == 'P') /* OpenAPI gives GET and DELETE no body */
        return OBJECT(arena, {"content", content_of_shape(arena, "raw")});
    struct value schema = outline_schema(arena, route->body);
    if (!value_is_set(schema))
        return UNDEFINED;
    return OBJECT(arena, {"required", value_bool(true)},
                  {"content", content_of(arena, "application/json",
                                         route->is_patch ? as_patch(arena, schema) : schema)});
}

static const char *short_pattern(const struct route *route)
{
    return route->pattern + (bytes_start(bytes_of(route->pattern), BYTES("/api/")) ? strlen("/api") : 0);
}

/* As in getV5RulesById. */
static struct value name_of(struct arena *arena, const struct route *route)
{
    SCOPED(buffer) name = {0};
    buffer_add(&name, arena_lower(arena, bytes_of(route->method)));
    for (const char *at = short_pattern(route) + 1; *at; at++) {
        if (*at == '{')
            buffer_add(&name, BYTES("By"));
        else if (isalnum(*at))
            buffer_add_char(&name, isalnum(at[-1]) ? *at : (char)toupper(*at));
    }
    buffer_add(&name, route->pattern[1] ? BYTES("") : BYTES("Root"));
    return value_string(arena_copy(arena, buffer_bytes(&name)));
}

/* The path's first word, after any version: "v5/rules". */
static struct value tag_of(const struct route *route)
{
    const char *path = short_pattern(route) + 1;
    size_t version = *path == 'v' && isdigit(path[1]) ? strlen("v5/") : 0;
    return *path ? value_string((struct bytes){path, version + strcspn(path + version, "/_")})
                 : value_text("root");
}

static struct value roles_of(struct arena *arena, const struct route *route)
{
    struct builder roles = builder_array(arena);
    for (enum access role = PUBLISHER; role <= ADMINISTRATOR; role++)
        if (auth_permits(role, route->access))
            builder_add(&roles, value_text(access_names[role]));
    return roles.value;
}

static struct value security_of(struct arena *arena, const struct route *route)
{
    struct builder ways = builder_array(arena);
    for (const char *const *scheme = CHOICES("bearer", "basic"); route->access != ANYONE && *scheme; scheme++)
        builder_add(&ways, OBJECT(arena, {*scheme, value_array(NULL, 0)}));
    if (route->is_open)
        builder_add(&ways, value_object(NULL, 0));
    return ways.value;
}

static struct value operation_of(struct arena *arena, const struct route *route)
{
    return OBJECT(arena, {"operationId", name_of(arena, route)}, {"summary", value_text(route->doc)},
                  {"tags", list_of(arena, tag_of(route))}, {"security", security_of(arena, route)},
                  {"x-roles", roles_of(arena, route)}, {"parameters", parameters_of(arena, route)},
                  {"requestBody", body_of(arena, route)}, {"responses", responses_of(arena, route)});
}

static struct value paths(struct arena *arena)
{
    struct builder all = builder_object(arena);
    for (const struct route *route = routes; route->method; route++)
        builder_put(&all, bytes_of(route->pattern),
                    value_with(arena, value_get(all.value, route->pattern),
                               arena_lower(arena, bytes_of(route->method)).data, operation_of(arena, route)));
    return all.value;
}

static struct value http_scheme(struct arena *arena, const char *scheme)
{
    return OBJECT(arena, {"type", value_text("http")}, {"scheme", value_text(scheme)});
}

static struct value document(struct arena *arena)
{
    struct value info =
        OBJECT(arena, {"title", value_text("Weir")}, {"version", value_text(WEIR_VERSION)},
               {"description", value_text("x-roles lists the roles whose keys may call an operation.")});
    struct value schemes =
        OBJECT(arena, {"bearer", http_scheme(arena, "bearer")}, {"basic", http_scheme(arena, "basic")});
    return OBJECT(
        arena, {"openapi", value_text("3.0.3")}, {"info", info},
        {"servers", list_of(arena, OBJECT(arena, {"url", value_text("/")}))}, {"paths", paths(arena)},
        {"components", OBJECT(arena, {"securitySchemes", schemes}, {"schemas", components_schemas(arena)})});
}

/* Anyone may ask, so it is made only once. */
bool openapi_serve(struct request *request)
{
    static struct buffer text;
    if (!text.len)
        json_write(&text, document(&request->arena), JSON_PLAIN);
    buffer_add(&request->answer.body, buffer_bytes(&text));
    return reply_as(request, 200, "application/json");
}
