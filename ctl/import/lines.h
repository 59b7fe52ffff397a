/* lines: a text file's lines, each with its place, less blank ones and those that start with "#". */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct line {
    const char *at;     /* "file:number" */
    const char *text;   /* trimmed UTF-8, with no control character but tab */
    const char *source; /* where the text starts in the whole file */
    const struct line *next;
};

/* The lines lie in the arena. *first is NULL if there is none. */
MUST_USE bool lines_read(struct arena *arena, const char *path, const struct line **first, struct error *err);

#define BLANKS " \t"

/* Copies the first word of *rest, and moves *rest on to the next. */
const char *take_word(struct arena *arena, const char **rest);

bool has_prefix(const char *text, const char *prefix);
/* `names` are divided by spaces. One with a final "_" is a prefix. */
bool is_among(const char *names, const char *name);
/* Whether a "#" follows a blank, as if a comment began there. */
bool has_trailing_comment(const char *text);
