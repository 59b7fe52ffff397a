/* json_fault: where a text stops being JSON, which the parser does not say. */
#pragma once

#include "common/bytes.h"

struct text_position {
    size_t line, column; /* from 1; columns count bytes */
};

/* For text that json_parse() refused: the first token that is malformed or out of place, or else the end. */
struct text_position json_fault(struct bytes text);
