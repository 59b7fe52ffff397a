/* fields: option tables. An option is declared once, as a row that names a member of a struct;
 * checking, defaults, masking and documentation all walk the same rows. A table ends with {0}. */
#pragma once

#include "common/error.h"
#include "common/value.h"

#define FOREVER INT64_MAX

struct duration {
    int64_t ms; /* written "100ms", "15s", "1h30m" or "2d"; FOREVER for "infinity" */
};

struct size {
    int64_t bytes; /* written 4096, "896KB" or "256MB"; a KB has 1024 bytes */
};

struct texts {
    const char **items; /* from an array of strings */
    size_t count;
};

struct text_map {
    struct text_pair {
        const char *name, *text;
    } * items; /* from an object of strings */
    size_t count;
};

struct tables {
    void *items; /* from an array of objects: structs that the row's .fields describe */
    size_t count;
};

enum field_type {
    FIELD_TEXT, /* const char *: UTF-8 without NUL */
    FIELD_BOOL,
    FIELD_INT,
    FIELD_FLOAT,
    FIELD_DURATION,
    FIELD_SIZE,
    FIELD_CHOICE, /* an enum: the index in .choices of the name given, in any letter case */
    FIELD_TEXTS,
    FIELD_TEXT_MAP,
    FIELD_ANY, /* struct value, as given */
    FIELD_TABLE,
    FIELD_TABLES,
};

struct field {
    const char *name;
    size_t offset;
    enum field_type type;
    const char *doc;
    const char *alias; /* another name for it */

    /* The default, as a user would write it, less the quotes. It is exempt from .min and .max, so it can
     * stand for "not given". Without one the member is zero; a table gets its own rows' defaults. */
    const char *preset;
    bool required;
    bool fixed;         /* only the preset is accepted */
    bool secret;        /* never shown again */
    bool referable;     /* may be a reference to a secret (secret.h), as a secret may; in a map, each value */
    bool may_be_none;   /* a table that may be given as "none", which is as if it were absent */
    bool infinite;      /* a duration that may be "infinity" */
    bool in_characters; /* a text whose length is counted in characters, rather than bytes */

    /* Bounds on a number, a duration, a size, or a text's or list's length. A .max of 0 means none. */
    int64_t min, max;
    /* A further check on a text, or on each of several. */
    bool (*check)(struct bytes text, struct error *err);

    const char *const *choices; /* ends with NULL */
    const struct field *fields;
    size_t item_size;
};

/* clang-format off */
#define FIELD_AS(tag, member, key, ...) {                                                                  \
    .name = key, .offset = offsetof(struct tag, member),                                                   \
    .type = _Generic(((struct tag *)0)->member,                                                            \
                     const char *: FIELD_TEXT, bool: FIELD_BOOL, int64_t: FIELD_INT, double: FIELD_FLOAT,  \
                     struct duration: FIELD_DURATION, struct size: FIELD_SIZE, unsigned: FIELD_CHOICE,     \
                     struct texts: FIELD_TEXTS, struct text_map: FIELD_TEXT_MAP, struct value: FIELD_ANY,  \
                     struct tables: FIELD_TABLES, default: FIELD_TABLE),                                   \
    __VA_ARGS__ }
/* clang-format on */
#define FIELD(tag, member, ...) FIELD_AS(tag, member, #member, __VA_ARGS__)
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fills a zeroed *config from an object, or from undefined; null counts as absent. What it points to is
 * copied into the arena. An unknown key is an error. A message starts with the field's dotted path and ": ",
 * and never quotes a secret. */
MUST_USE bool fields_load(const struct field *fields, struct value in, struct arena *arena, void *config,
                          struct error *err);
/* The same, for an object that lies at `path` in a larger document. */
MUST_USE bool fields_load_at(const char *path, const struct field *fields, struct value in,
                             struct arena *arena, void *config, struct error *err);

const struct field *fields_find(const struct field *fields, struct bytes name);

/* The table as JSON Schema, in the arena, with only keywords that OpenAPI 3.0 has too. A secret has the
 * format "password", a duration "time-span" and a size "byte-size". An alias is a property with "x-alias-of".
 */
struct value fields_schema(struct arena *arena, const struct field *fields);

MUST_USE bool duration_parse(struct bytes text, struct duration *out);
MUST_USE bool size_parse(struct bytes text, struct size *out);
