/* mssql_link: one connection through FreeTDS's db-lib, whose handlers and settings are the whole process's.
 */
#pragma once

#include <sybdb.h>

#include "sinkd/sql/backend.h"

DBPROCESS *mssql_dial(const struct sql_login *login, struct error *err); /* dbclose() ends it */

/* db-lib reports through handlers. These give the first fault on this thread since it was last forgotten. */
void mssql_forget_fault(void);
bool mssql_has_fault(void);
bool mssql_fail(struct error *err); /* returns false */
