/* dialect: the choices in which the dialects of SQL differ. */
#pragma once

#include "common/json.h"
#include "common/settings.h"

struct dialect_choices {
    enum dialect id;
    enum json_style json_style;
    bool double_quotes_make_names; /* otherwise strings */
    bool backslash_escapes;        /* in strings */
    bool null_is_a_literal;        /* otherwise a name */
    bool null_has_an_order;        /* otherwise <, <=, > and >= are false with null or undefined */
    bool names_read_the_payload;   /* bare names and * do, and `payload` is decoded */
    bool paths_nest_in_the_row;    /* `a.b` without an alias gives {"a":{"b":…}}, not {"b":…} */
    bool fields_fail_before_where; /* a field's error counts even if WHERE refuses the message */
    bool where_sees_each_item;     /* of a FOREACH */
    bool reads_streams;            /* FROM names streams, whose columns are all that names can mean */
    bool counts_from_zero;         /* indexes do, and one that is out of range fails */
    bool is_strict;                /* nothing is converted, and an operand that is null gives null */
    bool divides_whole;      /* an integer by an integer gives one, unless a schemaless column gave it */
    bool omits_missing;      /* a row leaves out the fields that have no value */
    bool calls_name_fields;  /* `abs(x)` is named abs, and the number counts only the other unnamed fields */
    bool aliases_reach_back; /* an earlier field can read one, so no two fields may share a name */
    const char *unnamed_prefix; /* with a number, names a field without an alias; NULL: its SQL does */
};

extern const struct dialect_choices dialects[];
