/* compiler: what the lexer, the parser and the binder share while one text is compiled. */
#pragma once

#include "ruled/sql/dialect.h"
#include "ruled/sql/query.h"

struct place {
    uint32_t line, column; /* from 1; columns count characters */
};

#define PLACE_FORMAT "line %u, column %u: "

/* What a function has made of a constant argument, such as a compiled pattern. */
struct prepared {
    void *state;
    void (*release)(void *state);
    struct prepared *next;
};

/* A constant argument whose check is too slow to repeat whenever the rule is loaded. */
struct unchecked {
    const struct expr *call;
    struct unchecked *next;
};

/* Owns a compiled tree. {0} is empty. */
struct program {
    struct arena arena;
    struct prepared *prepared;
    struct unchecked *unchecked;
};

void program_release(struct program *program);
MUST_USE bool program_check(const struct program *program, struct error *err);

/* Only the first refusal is kept. Each pass goes on harmlessly after one, and its caller looks at .failed. */
struct compiler {
    const struct dialect_choices *dialect;
    struct program *program;
    struct arena *scratch; /* gone once the text is compiled */
    struct error *err;
    const struct query_options *options;
    bool failed;
};

void refuse(struct compiler *compiler, struct place place, const char *format, ...) PRINTF(3);

/* Finds the known name that a misspelt one most likely meant: set .wanted, then offer each. */
struct nearest {
    struct bytes wanted;
    const char *name; /* NULL while none is close */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *name);

struct hint {
    char text[80];
};

struct hint nearest_hint(const struct nearest *nearest); /* "; did you mean NAME?", or empty */
