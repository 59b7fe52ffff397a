/* definitions: schemas and user functions, as an export holds them and as a larger change needs them. */
#pragma once

#include "apid/model/config.h"

#define SCHEMA_SECTION "Schema"
#define FUNCTION_SECTION "luaFunctions"

/* Where an export holds a definition, and under which key. */
const char *definition_section(struct value doc);
struct bytes definition_key(struct arena *arena, struct value doc);

/* One section of an export: all that belong there, or if `text` is not NULL, those that it mentions. */
struct value definitions_export(struct arena *arena, const char *section, const char *text);

/* The document for an item of that section. A protobuf schema's still lacks its `descriptors`. */
bool definition_import(struct request *request, const char *section, struct value item, struct bytes *id,
                       struct value *doc);
bool definition_is_protobuf(struct value doc);

/* What ruled needs to check a definition: it, and the stored streams, rules and flows that mention its name,
 * less those that `is_spared`, which may be NULL, picks. ruled tells which of them really depend on it. */
typedef bool spare_fn(enum object_kind kind, struct bytes id);
struct value definition_with_users(struct arena *arena, struct value doc, spare_fn *is_spared);

/* The argument of definition.await for what is stored under that id, or for its absence. */
struct value definition_item(struct arena *arena, struct bytes id);
