/* sql: the options of the connectors for SQL databases, and of their actions. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"
#include "proto/sql/dialect.h"

/* Names its database by .url or by .server; what the URL holds wins. Each kind has rows for only some. */
struct sql_config {
    const char *url, *server, *database, *username, *password;
    const char *driver, *dsn, *sid, *wallet; /* Oracle's */
    int64_t pool_size;
    bool disable_prepared_statements;
    struct ssl_options ssl;
    struct duration connect_timeout, request_timeout;
};

/* Either .sql or .table, with what follows that. */
struct sql_parameters {
    const char *sql, *table;
    struct texts columns, excluded_columns;
    const char *key_field, *rowkind_field;
};

struct sql_kind {
    struct kind kind;
    const struct sql_dialect *dialect;
    int port;
};

extern const struct sql_kind alloydb_kind, cockroachdb_kind, doris_kind, mssql_kind, mysql_kind, oracle_kind,
    pgsql_kind, redshift_kind, sqlite_kind;
