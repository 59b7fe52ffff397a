#include "proto/sql/dialect.h"

#define DEFAULT_SQL(arrived)                                        \
    "INSERT INTO t_mqtt_msg (msgid, topic, qos, payload, arrived) " \
    "VALUES (${idempotency_key}, ${topic}, ${qos}, ${payload}, " arrived "(${timestamp} / 1000.0))"

const struct sql_dialect mssql_dialect = {.name_quotes = "[]", .compares_loosely = true};

const struct sql_dialect mysql_dialect = {
    .default_sql = DEFAULT_SQL("FROM_UNIXTIME"),
    .name_quotes = "``",
    .has_backslashes = true,
    .positional = '?',
    .compares_loosely = true,
    .upserts_in_order = true,
};

const struct sql_dialect oracle_dialect = {
    .name_quotes = "\"\"", .folding = FOLDS_UP, .compares_loosely = true};

const struct sql_dialect pgsql_dialect = {
    .default_sql = DEFAULT_SQL("to_timestamp"),
    .name_quotes = "\"\"",
    .folding = FOLDS_DOWN,
    .positional = '$',
    .clock_stops = true,
};

const struct sql_dialect sqlite_dialect = {.name_quotes = "\"\""};
