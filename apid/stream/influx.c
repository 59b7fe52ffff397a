/* The connectors of the influx and influx2 sinks. */
#include "apid/stream/influx.h"

struct server {
    const char *address, *database, *organization, *username, *password, *token;
};

static const struct field v1_fields[] = {
    FIELD_AS(server, address, "addr", .required = true),
    FIELD_AS(server, database, "database", .alias = "databasename", .required = true),
    FIELD(server, username),
    FIELD(server, password, .secret = true),
    {0},
};

static const struct field v2_fields[] = {
    FIELD_AS(server, address, "addr", .required = true),
    FIELD_AS(server, organization, "org", .required = true),
    FIELD_AS(server, database, "bucket", .required = true),
    FIELD(server, token, .secret = true),
    {0},
};

static bool make(struct making *making, const struct field *fields, const char *api)
{
    struct arena *arena = making->arena;
    struct server server = {0};
    struct value ssl;
    if (!take(making, fields, &server) || !take_tls(making, false, &ssl))
        return false;
    struct value access =
        OBJECT(arena, {"influxdb_type", value_text(api)}, {"database", value_text(server.database)},
               {"org", value_text(server.organization)}, {"token", value_text(server.token)},
               {"username", value_text(server.username)}, {"password", value_text(server.password)});
    *making->target = (struct sink_target){
        "influxdb",
        OBJECT(arena, {"server", value_text(server.address)}, {"parameters", access}, {"ssl", ssl}),
        OBJECT(arena, {"write_syntax", value_text("${.}")}),
        value_text(arena_printf(arena, "%s/%s", server.address, server.database))};
    return true;
}

bool make_influx(struct making *making)
{
    return make(making, v1_fields, "influxdb_api_v1");
}

bool make_influx2(struct making *making)
{
    return make(making, v2_fields, "influxdb_api_v2");
}
