/* odbc_link: one connection to Oracle through unixODBC. All text crosses as UTF-16, so that the worker's
 * NLS_LANG and locale cannot damage it. */
#pragma once

#include <iconv.h>
#include <sql.h>
#include <sqlext.h>

#include "sinkd/sql/backend.h"

struct odbc_link {
    SQLHENV environment;
    SQLHDBC connection;
    bool is_connected;
    iconv_t to_wide, from_wide;
    SQLULEN timeout_s;
};

/* As struct sql_backend has them. */
void *odbc_connect(const struct sql_database *database, struct error *err);
void odbc_hang_up(void *session);

/* Sets *err from the handle's diagnostics, and returns false. */
bool odbc_fail(const struct odbc_link *link, SQLSMALLINT type, SQLHANDLE handle, struct error *err);

/* Both results lie in the arena, and are measured in bytes. */
struct bytes odbc_widen(const struct odbc_link *link, struct arena *arena, struct bytes text);
struct bytes odbc_narrow(const struct odbc_link *link, struct arena *arena, struct bytes wide);

/* ODBC takes a number where it has a pointer. */
static inline SQLPOINTER odbc_number(uintptr_t number)
{
    return (SQLPOINTER)number; /* NOLINT(performance-no-int-to-ptr) */
}
