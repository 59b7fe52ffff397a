/* auth: who a request comes from, and so what it may do. */
#pragma once

#include "common/bytes.h"
#include "common/error.h"

/* Each role may do all that the ones before it may. */
enum access { ANYONE, VIEWER, ADMINISTRATOR };

/* Takes the key from WEIR_API_KEY, or else from api.key in the directory, which it creates if need be. */
MUST_USE bool auth_open(const char *dir, struct error *err);

/* The role that an Authorization header proves. Its time says nothing about the key. */
enum access auth_check(struct bytes header);
