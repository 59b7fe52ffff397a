/* csv: writes records, quoted as RFC 4180 has it, in which no cell is a formula. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

enum { CSV_MAX_COLUMNS = 4096 };

MUST_USE bool csv_check_delimiter(struct bytes delimiter, struct error *err);

/* The keys of an array of objects, each once, in byte order. They borrow from the rows. */
struct value csv_names(struct arena *arena, struct value rows);

/* Appends the row's cells under these names, and a line break; for an undefined row, the names. */
void csv_write(struct buffer *out, struct value names, struct value row, struct bytes delimiter);
