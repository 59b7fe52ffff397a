/* shape: a short way to write the JSON Schema of what no option table describes.
 *
 *   string int number bool object any    themselves; `time` is RFC 3339 text
 *   'up down'                            one of these words
 *   Rule                                 the component of that name
 *   [Rule]  <Rule>                       an array of them; a page of them
 *   int|string|null                      any of these
 *   {id name? size:int *:any}            members: strings unless said, optional with "?"; "*" is all others
 */
#pragma once

#include "common/fields.h"

/* An option table, a shape, or a table with an object's members laid over its rows. */
struct outline {
    const struct field *fields;
    const char *shape;
};

/* These give OpenAPI 3.0 schemas, in the arena. Shapes are the program's own, so a bad one is fatal. */
struct value outline_schema(struct arena *arena, struct outline outline); /* undefined for an empty one */
struct value shape_schema(struct arena *arena, const char *shape, struct value underneath);
