#include "mqttd/access/facts.h"

#include "mqttd/net/identity.h"

const struct template *facts_compile(struct arena *arena, const char *text, enum template_place place,
                                     const char *const *names, struct error *err)
{
    SCOPED(arena) scratch = {0};
    SCOPED(buffer) rendered = {0};
    struct builder samples = builder_object(&scratch);
    for (; *names; names++)
        builder_append(&samples, bytes_of(*names), value_text("sample"));
    const struct template *template = template_compile(arena, bytes_of(text), place, MISSING_FAILS, err);
    return template && template_render(template, &(struct scope){&scratch, samples.value}, &rendered, err)
               ? template
               : NULL;
}

bool facts_are_used(const char *text, const char *name)
{
    for (struct bytes rest = bytes_of(text); rest.len; rest = bytes_skip(rest, 1)) {
        struct bytes inside = bytes_skip(rest, 2);
        if (bytes_start(rest, BYTES("${")) && bytes_contain(bytes_cut(&inside, '}'), bytes_of(name)))
            return true;
    }
    return false;
}

static struct value or_empty(struct bytes text)
{
    return value_string(text.data ? text : BYTES(""));
}

struct scope facts_of(struct arena *arena, const struct admission *admission, const struct tenant *tenant)
{
    const struct mqtt_connect *connect = &admission->connect;
    struct connection *connection = &admission->client->connection;
    struct remote_text peer = remote_text(&connection->remote);
    struct bytes host = origin_host(&(struct origin){.peer = bytes_of(peer.text)});
    return (struct scope){
        arena, OBJECT(arena, {"username", or_empty(connect->username)},
                      {"clientid", or_empty(connect->client_id)}, {"password", or_empty(connect->password)},
                      {"tenant", value_string(tenant->name.len ? tenant->name : BYTES("default"))},
                      {"peerhost", value_string(arena_copy(arena, host))},
                      {"cert_common_name", or_empty(bytes_of(connection_certificate_name(connection)))})};
}

struct bytes facts_render(const struct template *template, const struct scope *scope)
{
    SCOPED(buffer) text = {0};
    struct error ignored;
    return template_render(template, scope, &text, &ignored) ? arena_copy(scope->arena, buffer_bytes(&text))
                                                             : (struct bytes){0};
}
