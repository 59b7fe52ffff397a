/* auth: who a request comes from, and so what it may do.
 *
 * A stored key's document is {api_key, hash, role, enable, expired_at, desc}. */
#pragma once

#include "proto/catalog.h"

/* A key's role, and the role that a route is for. */
enum access { ANYONE, PUBLISHER, VIEWER, ADMINISTRATOR };
extern const char *const access_names[];

enum { AUTH_SECRET_BYTES = 24 };

/* Takes the first key from WEIR_API_KEY, or else from api.key in the directory, which it creates if need be.
 */
MUST_USE bool auth_open(const char *dir, struct error *err);
void auth_close(void);

/* For each stored key that is loaded, added, altered or removed. */
void auth_note_key(struct object *object);
bool auth_has_expired(struct value doc);

struct bytes auth_random_text(struct arena *arena, size_t random_bytes); /* up to AUTH_SECRET_BYTES */
struct bytes auth_hash(struct arena *arena, struct bytes secret);        /* fast: secrets are random */

/* The role that an Authorization header proves. Its time says nothing about any secret. */
enum access auth_check(struct bytes header);
bool auth_permits(enum access role, enum access route);
