/* script: a batch's rows as commands. Where a run of rows means the same as one longer command, it is one. */
#pragma once

#include "common/fields.h"
#include "common/vector.h"
#include "sinkd/driver.h"

/* An action's command_template, in the arena; or NULL and *err. */
const struct command *command_compile(struct arena *arena, struct texts texts, struct error *err);

/* One row's command. Its places are in the script's text. */
struct line {
    size_t row, arguments;
    size_t start, key, values, end; /* .key is where the key's own bytes start, and .values what follows it */
    size_t run;                     /* how many lines, from this one on, go as one command */
};

struct script {
    struct buffer text;
    VECTOR(struct line) lines;
};

/* A row that makes no command is rejected. With `by_key`, the lines of each key come together, in order. */
void script_render(struct script *script, struct batch *batch, bool by_key);
void script_release(struct script *script);

struct bytes script_key(const struct script *script, const struct line *line);
void script_write(const struct script *script, const struct line *run, struct buffer *out);
