/* sql_target: the sql sink and the sql lookup table, as connectors of the kind that their URL names. */
#pragma once

#include "apid/stream/sources.h"

MUST_USE bool make_sql(struct making *making);
MUST_USE source_maker make_sql_table;
