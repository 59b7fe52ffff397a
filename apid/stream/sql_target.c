#include "apid/stream/sql_target.h"

#include "proto/sql/login.h"
#include "proto/sql/names.h"

/* Most types are left for the connector and the action to check. */
struct given {
    const char *url;
    struct value username, password, table, fields, excluded, key_field, rowkind_field, data_field;
};

static const struct field database_fields[] = {
    FIELD(given, url, .alias = "dburl", .required = true),
    FIELD(given, username),
    FIELD(given, password, .secret = true),
    {0},
};

static const struct field table_fields[] = {
    FIELD(given, table, .required = true),
    FIELD(given, fields),
    FIELD_AS(given, excluded, "excludeFields"),
    FIELD_AS(given, key_field, "keyField"),
    FIELD_AS(given, rowkind_field, "rowkindField"),
    FIELD_AS(given, data_field, "tableDataField"),
    {0},
};

static bool make_connector(struct making *making, struct given *given)
{
    struct arena *arena = making->arena;
    struct value ssl;
    if (!take(making, database_fields, given) || !take_tls(making, false, &ssl))
        return false;
    const struct sql_kind *kind = sql_kind_of_url(bytes_of(given->url), making->err);
    if (!kind)
        return error_prefix(making->err, "url");
    bool has_tls = value_is_set(value_get(ssl, "cacertfile")) || value_is_set(value_get(ssl, "certfile")) ||
                   bytes_is(value_bytes(value_get(ssl, "verify")), "verify_none");
    making->target->kind = kind->kind.names[0];
    making->target->config = OBJECT(
        arena, {"url", value_text(given->url)}, {"username", given->username}, {"password", given->password},
        {"ssl", has_tls ? value_with(arena, ssl, "enable", value_bool(true)) : UNDEFINED});
    return true;
}

bool make_sql(struct making *making)
{
    struct arena *arena = making->arena;
    struct given given = {0};
    if (!make_connector(making, &given) || !take(making, table_fields, &given))
        return false;
    if (value_is_set(given.rowkind_field) && !value_is_set(given.key_field))
        return error_set(making->err, ERR_INVALID, "keyField: is required with rowkindField");
    if (value_is_set(given.data_field))
        pass_on(making, "dataField", given.data_field);
    making->target->parameters =
        OBJECT(arena, {"table", given.table}, {"columns", given.fields}, {"excluded_columns", given.excluded},
               {"key_field", given.key_field}, {"rowkind_field", given.rowkind_field});
    making->target->address =
        value_text(arena_printf(arena, "%s %.*s", given.url, SHOW(value_bytes(given.table))));
    return true;
}

bool make_sql_table(struct making *making, struct value datasource)
{
    making->target->is_looked_up = true;
    if (!value_is_set(datasource))
        return error_set(making->err, ERR_INVALID, "DATASOURCE: is required, to name the table");
    return (sql_check_table(value_bytes(datasource), making->err) ||
            error_prefix(making->err, "DATASOURCE")) &&
           make_connector(making, &(struct given){0});
}
