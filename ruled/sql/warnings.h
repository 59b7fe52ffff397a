/* warnings: where a rule that compiles may not give the rows that its author expects. */
#pragma once

#include "ruled/sql/parser.h"

/* For a statement that the parser made and that is now bound. The texts lie in the program's arena. */
struct texts find_warnings(const struct parser *parser, const struct statement *statement);
