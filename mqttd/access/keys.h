/* keys: what a token's signature is checked with. An algorithm is only ever used with its own type of key. */
#pragma once

#include "common/error.h"
#include "common/value.h"

void keys_add_secret(struct bytes secret);                        /* borrowed for good */
MUST_USE bool keys_add_file(const char *path, struct error *err); /* a public key, as PEM */
/* Replaces the last key set with the signing keys of this one. */
MUST_USE bool keys_take_set(struct value set, struct error *err);
bool keys_know_id(struct bytes id);

/* `header` is the token's, with its `alg` and perhaps a `kid`. */
bool keys_verify(struct value header, struct bytes text, struct bytes signature);
