/* toml: settings as the text of a configuration file. */
#pragma once

#include "common/buffer.h"
#include "common/value.h"

/* Appends an object of tables, with `margin` ahead of each line. */
void toml_write(struct buffer *out, struct value tables, const char *margin);
