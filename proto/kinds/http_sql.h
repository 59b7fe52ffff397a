/* http_sql: the options of the databases that take statements over HTTP, and those statements taken apart. */
#pragma once

#include "proto/kinds/http_database.h"
#include "proto/sql/statement.h"

struct http_sql_parameters {
    const char *sql;
    const char *database;           /* TDengine's */
    unsigned batch_value_separator; /* ClickHouse's */
};

/* A request's statement is .head, then for each row the table's name and the tuple, then the tail. */
struct http_statement {
    const char *head;
    struct sql_template sql;
    bool takes_objects;            /* instead of a tuple, each row is a JSON object: */
    const struct template *object; /* this, or if NULL the row itself */
    const struct template *table;  /* if each row names its own */
    const char *table_prefix;
    const struct sql_slot *table_slot; /* if a value names it, in TDengine's column tbname */
};

extern const struct kind clickhouse_kind, couchbase_kind, tdengine_kind;

/* The results lie in the arena. */
MUST_USE bool clickhouse_compile(struct arena *arena, struct bytes sql, struct http_statement *out,
                                 struct error *err);
MUST_USE bool couchbase_compile(struct arena *arena, struct bytes sql, struct http_statement *out,
                                struct error *err);
MUST_USE bool tdengine_compile(struct arena *arena, struct bytes sql, struct http_statement *out,
                               struct error *err);
