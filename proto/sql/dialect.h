/* dialect: what differs between the families of SQL databases, as far as their text and their URLs go. */
#pragma once

#include "common/bytes.h"

struct sql_dialect {
    const char *default_sql; /* of an action that gives none; may be NULL */

    const char *name_quotes;                          /* the opening and the closing one */
    enum { FOLDS_NOT, FOLDS_DOWN, FOLDS_UP } folding; /* of a name without quotes */
    bool has_backslashes;  /* as MySQL: they escape, "x" is a string and # starts a comment */
    char positional;       /* '$' or '?', for the three values of a v1 sql_template */
    bool compares_loosely; /* to compare a text column with a number, it turns the column into numbers */
    bool clock_stops;      /* now() is the same for a whole transaction, unlike statement_timestamp() */
    bool upserts_in_order; /* one INSERT may change the same row twice */
};

extern const struct sql_dialect mssql_dialect, mysql_dialect, oracle_dialect, pgsql_dialect, sqlite_dialect;
