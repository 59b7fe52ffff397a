/* definition: the schemas and functions that users register. Those in force are found by name at each use,
 * so that a replacement takes effect at once. */
#pragma once

#include "ruled/formats/lua/script.h"
#include "ruled/formats/protobuf/descriptors.h"

enum definition_type { DEFINITION_PROTOBUF, DEFINITION_CUSTOM, DEFINITION_FUNCTION, DEFINITION_TYPES };

struct definition {
    enum definition_type type;
    struct bytes key;  /* its name; a function's in lower case */
    struct bytes name; /* followed by a NUL */
    struct descriptors descriptors;
    struct script *script;
    bool is_aggregate;
};

/* A document is {type: protobuf, custom or lua; name; content; descriptors, in base64; is_aggregate}.
 * The caller owns the result. */
struct definition *definition_compile(struct value doc, struct error *err);
void definition_free(struct definition *definition); /* accepts NULL */
DEFINE_CLEANUP(definition);
enum definition_type definition_type_of(struct value doc);

/* Puts `definition`, which may be NULL, in force under that name. The caller goes on
 * owning it. Returns the one that was in force, or NULL. */
struct definition *definition_swap(enum definition_type type, struct bytes name,
                                   struct definition *definition);

/* These are lent until the next swap. NULL, and *err, if there is none. */
const struct definition *definition_find(enum definition_type type, struct bytes name, struct error *err);
const struct pb_message *definition_find_message(struct bytes schema, struct bytes message,
                                                 struct error *err);
