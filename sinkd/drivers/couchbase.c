/* couchbase: SQL++ statements with bound values, through the query service. */
#include "common/json.h"
#include "sinkd/http/tuple.h"

enum { STATEMENT, ARGUMENTS };

struct query {
    struct http_statement statement;
    bool has_row_keys; /* a document is stored under the key of its row */
};

static const char *escaped(struct arena *arena, struct bytes text)
{
    SCOPED(buffer) out = {0};
    json_escape(&out, text);
    return arena_copy(arena, buffer_bytes(&out)).data;
}

static bool prepare(const struct database_access *access, const void *loaded, struct arena *arena,
                    struct form *form, struct error *err)
{
    (void)access;
    const struct http_sql_parameters *parameters = loaded;
    *form = (struct form){"/query/service", {"{\"statement\":\"SELECT 1\"}"}, ","};
    if (!parameters)
        return true;
    struct query *query = ARENA_NEW(arena, query);
    const struct sql_template *sql = &query->statement.sql;
    if (!couchbase_compile(arena, bytes_of(parameters->sql), &query->statement, err))
        return false;
    struct bytes tuple = sql->statement.tuple;
    struct scope key_alone = {arena, OBJECT(arena, {"idempotency_key", value_text("key")})};
    query->has_row_keys = sql->statement.width && bytes_is(bytes_trim(bytes_cut(&tuple, '\0')), "(") &&
                          !template_is_constant(sql->slots[0].template) &&
                          value_is_set(slot_value(&sql->slots[0], &key_alone));
    form->around[0] =
        arena_printf(arena, "{\"statement\":\"%s", escaped(arena, bytes_of(query->statement.head)));
    form->around[1] = arena_printf(arena, "%s\",\"args\":[", escaped(arena, sql->statement.tail));
    form->around[2] = "]}";
    form->most_rows = sql->statement.repeats ? 0 : 1;
    form->own = query;
    return true;
}

static bool encode(const struct encoding *encoding, struct error *err)
{
    const struct sql_template *sql = &((const struct query *)encoding->own)->statement.sql;
    struct buffer *text = &encoding->lists[STATEMENT], *arguments = &encoding->lists[ARGUMENTS];
    struct bytes rest = sql->statement.tuple;
    for (size_t i = 0; i < sql->statement.width; i++) {
        json_escape(text, bytes_cut(&rest, '\0'));
        buffer_printf(text, "$%zu", encoding->rows * sql->statement.width + i + 1);
        buffer_add(arguments, i ? BYTES(",") : BYTES(""));
        struct value value = slot_value(&sql->slots[i], encoding_scope(encoding));
        if (!json_write(arguments, value, JSON_PLAIN) && value.type == VALUE_STRING)
            return error_set(err, ERR_INVALID, "a value is not UTF-8 text");
    }
    json_escape(text, rest);
    return true;
}

/* Of errors/codes.go. */
static const struct code_verdict codes[] = {
    {1193, 1193, VERDICT_REJECTED},      /* too large a request */
    {1000, 4999, VERDICT_UNAVAILABLE},   /* the service, the statement's syntax, its plan */
    {5050, 5079, VERDICT_REJECTED},      /* a bad key or value; or one key twice, which halving parts */
    {10000, 10999, VERDICT_UNAVAILABLE}, /* the login */
    {12000, 12003, VERDICT_UNAVAILABLE}, /* no such keyspace */
    {12020, 12021, VERDICT_UNAVAILABLE}, /* no such bucket or scope */
    {12037, 12037, VERDICT_UNAVAILABLE}, /* no access */
    {12041, 12041, VERDICT_UNAVAILABLE}, /* the bucket is closed */
    {13014, 13014, VERDICT_UNAVAILABLE}, /* no permission */
    {0},
};

/* Errors may come with status 200. */
static enum verdict judge(const struct answer *answer)
{
    const struct query *query = answer->own;
    struct value errors = value_get(answer->json, "errors");
    if (answer->status == 200 && !errors.len &&
        bytes_is(value_bytes(value_get(answer->json, "status")), "success"))
        return VERDICT_DELIVERED;
    struct value code =
        errors.type == VALUE_ARRAY && errors.len ? value_get(errors.items[0], "code") : UNDEFINED;
    if (code.type != VALUE_INT)
        return answer_is_foreign(answer);
    bool is_duplicate =
        code.integer == 17012 || (code.integer == 12009 && answer_mentions(answer, "Duplicate Key"));
    if (is_duplicate && query)
        return query->has_row_keys && !query->statement.sql.statement.repeats ? VERDICT_DELIVERED
                                                                              : VERDICT_REJECTED;
    return code_verdict(codes, code.integer);
}

static const struct database_api api = {8093, "application/json", NULL, prepare, encode, judge};

DATABASE_DRIVER(couchbase, api);
