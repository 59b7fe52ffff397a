/* print: output for people and for scripts. No text that passes through here can steer a terminal. */
#pragma once

#include <stdio.h>

#include "common/value.h"

/* Control characters, direction marks and bytes that are not UTF-8 are written as escapes. */
void print_line(FILE *to, const char *format, ...) PRINTF(2);

void print_json(FILE *to, struct value value); /* indented */
void print_json_line(struct value value);

/* `columns` are the names of the rows' members, between spaces; a dot reaches into a member. */
void print_table(const char *columns, struct value rows);
void print_members(struct value object); /* one to a line, in full */

const char *text_of(struct arena *arena,
                    struct value value); /* a string as it is, nothing for none, else JSON */
const char *size_text(struct arena *arena, int64_t bytes);

/* Shows on standard error how long work is going, once it has taken a second. */
void print_progress(const char *format, ...) PRINTF(1);
void print_progress_end(void);
