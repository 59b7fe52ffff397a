#include "sinkd/sink.h"

#include "common/json.h"
#include "common/map.h"
#include "proto/kinds/connection.h"
#include "sinkd/module.h"
#include "sinkd/resolve.h"

static const struct secrets_settings *secrets_reach;
static struct map connectors;

void sinks_start(const struct secrets_settings *reach)
{
    secrets_reach = reach;
}

static void connector_free(struct connector *connector)
{
    if (!connector || --connector->users)
        return;
    if (connector->state) {
        map_remove(&connectors, &connector->key);
        connector->driver->close(connector->state);
    }
    loop_cancel(&connector->feed);
    redactor_release(&connector->secrets);
    arena_release(&connector->arena);
    free(connector);
}
DEFINE_CLEANUP(connector);

static struct connector *connector_open(struct bytes key, const struct kind *kind, struct value config,
                                        struct error *err)
{
    AUTO(connector) connector = NEW(connector);
    connector->users = 1;
    connector->key = arena_copy(&connector->arena, key);

    struct setup setup = {&connector->arena, &connector->secrets, .lanes = 1, .kind = kind};
    const void *loaded = kind_load_connector(kind, config, &connector->arena, err);
    connector->driver = loaded ? module_load(kind->driver, err) : NULL;
    connector->state = connector->driver ? connector->driver->open(loaded, &setup, err) : NULL;
    if (!connector->state)
        return NULL;
    connector->lanes = setup.lanes;
    map_add(&connectors, &connector->key);
    return TAKE(connector);
}

static struct connector *connector_get(struct bytes id, const struct kind *kind, struct value config,
                                       struct error *err)
{
    SCOPED(buffer) key = {0};
    buffer_printf(&key, "%s %.*s\n", kind->names[0], SHOW(id));
    json_write(&key, config, JSON_PLAIN);
    struct connector *connector = MAP_GET(&connectors, buffer_bytes(&key), connector, key);
    if (!connector)
        return connector_open(buffer_bytes(&key), kind, config, err);
    connector->users++;
    return connector;
}

static bool prepare_action(struct sink *sink, const struct kind *kind, struct value parameters,
                           struct error *err)
{
    struct connector *connector = sink->connector;
    struct setup setup = {&sink->arena, &sink->secrets};
    const void *loaded = kind_load_parameters(kind, parameters, &sink->arena, err);
    sink->action = loaded ? connector->driver->prepare(connector->state, loaded, &setup, err) : NULL;
    return sink->action != NULL;
}

struct sink *sink_open(struct bytes connector_id, struct value connector, struct value action,
                       struct error *err)
{
    struct bytes type = value_bytes(value_get(connector, "type"));
    const struct kind *kind = kind_find(type) ?: connection_kind_find(type);
    if (!kind) {
        error_set(err, ERR_UNAVAILABLE, "this worker knows no connector of type \"%.*s\"", SHOW(type));
        return NULL;
    }

    AUTO(sink) sink = sink_share(NEW(sink));
    SCOPED(arena) scratch = {0};
    struct resolver resolver = {secrets_reach, &scratch, &sink->secrets};
    struct value config = value_get(connector, "config"), parameters = value_get(action, "parameters");
    if (!resolve_secrets(&resolver, kind->connector_fields, &config, err) ||
        !resolve_secrets(&resolver, kind->parameter_fields, &parameters, err))
        return NULL;

    sink->connector = connector_get(connector_id, kind, config, err);
    if (!sink->connector || (value_is_set(action) && !prepare_action(sink, kind, parameters, err))) {
        redactor_apply(&sink->secrets, err->message, err);
        return NULL;
    }
    sink->secrets.outer = &sink->connector->secrets;
    return TAKE(sink);
}

struct sink *sink_open_source(struct bytes connector_id, struct value connector, struct value source,
                              struct error *err)
{
    AUTO(sink) sink = sink_open(connector_id, connector, UNDEFINED, err);
    if (!sink)
        return NULL;
    const struct kind *kind = kind_find(value_bytes(value_get(connector, "type")));
    struct resolver resolver = {secrets_reach, &sink->arena, &sink->secrets};
    struct value parameters = value_get(source, "parameters");
    if (!sink->connector->driver->source)
        error_set(err, ERR_UNAVAILABLE, "this worker knows no source of type %s", kind->names[0]);
    else if (resolve_secrets(&resolver, kind->source_fields, &parameters, err))
        sink->action = kind_load_source(kind, parameters, &sink->arena, err);
    return sink->action ? TAKE(sink) : NULL;
}

struct sink *sink_share(struct sink *sink)
{
    sink->users++;
    return sink;
}

void sink_free(struct sink *sink)
{
    if (!sink || --sink->users)
        return;
    connector_free(sink->connector);
    redactor_release(&sink->secrets);
    arena_release(&sink->arena);
    free(sink);
}
