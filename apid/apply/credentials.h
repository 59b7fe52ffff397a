/* credentials: users and keys in an export. Only their hashes are stored, so a secret can be checked against
 * what is given, and never exported. */
#pragma once

#include "apid/http/request.h"

#define USERS_PATH "/api/v5/authentication/password_based:built_in_database/users"

/* Each drops from an item the secret that is stored already. */
struct value user_tidy(struct request *request, struct value item);
struct value key_tidy(struct request *request, struct value item);

handler_fn user_put; /* a step of an apply; it alters nothing if the user has that password already */
