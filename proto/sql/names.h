/* names: of tables and columns, as they are written in a statement. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "proto/sql/dialect.h"

bool sql_is_name_char(char c);

/* Whether it can be a column's name once it is quoted. It also serves as a field's .check. */
MUST_USE bool sql_check_name(struct bytes name, struct error *err);

/* Appends it in quotes. Unless it is `exact`, a name that needs none means what it would without them. */
void sql_add_name(struct buffer *out, const struct sql_dialect *dialect, struct bytes name, bool exact);

/* For a table as a user writes it: names joined by dots, each in quotes or not. */
MUST_USE bool sql_add_table(struct buffer *out, const struct sql_dialect *dialect, struct bytes table,
                            struct error *err);
MUST_USE bool sql_check_table(struct bytes table, struct error *err);
