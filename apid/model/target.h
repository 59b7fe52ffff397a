/* target: connectors, actions and sources, from what a user gave to the document that is stored, and back.
 *
 * The id is "type:name", with the type by its own name; a v1 connector's is "connector:name". Beside what
 * daemons read, a document keeps what the user wrote as `given`. */
#pragma once

#include "apid/model/config.h"
#include "proto/kind.h"

struct target {
    struct bytes id;
    struct value doc;
};

struct bytes target_v1_id(struct arena *arena, struct bytes name);
bool target_is_v1(struct bytes id);

/* Starts the ids of those that belong to a stream rule's sink. */
#define PRIVATE_PREFIX "sink:"
#define STREAM_PREFIX "stream:"     /* and of those that belong to a stream */
bool target_is_v5(struct bytes id); /* neither v1 nor private */

/* By "type:name", with any name of the type, or by a name that only one type has. It finds no v1 connector.
 */
const struct object *target_find(enum object_kind kind, struct bytes name, struct error *err);

const struct kind *target_kind(struct bytes type, struct error *err);

/* Checks a v5 body. Masks in it stand for the secrets of the stored object with the same id. */
MUST_USE bool target_from_body(struct arena *arena, enum object_kind kind, struct value body,
                               struct target *out, struct error *err);

/* Checks a document's settings against its type's tables. */
MUST_USE bool target_check(struct arena *arena, enum object_kind kind, struct value doc, struct error *err);

/* The JSON Schema of a v5 body of that type. */
struct value target_schema(struct arena *arena, enum object_kind kind, const struct kind *type);

/* The table by which a body is masked. `type` may be NULL. */
const struct field *target_secret_fields(struct arena *arena, enum object_kind kind, const struct kind *type);

/* What the user gave, with its secrets masked. */
struct value target_show(struct arena *arena, enum object_kind kind, struct value doc);

/* For filters: the id of the action that the name means, or else the name itself, since it may be the id of
 * one that is gone. NULL gives NULL. */
const char *target_action_id(struct arena *arena, const char *name);
