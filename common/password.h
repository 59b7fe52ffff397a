/* password: hashes of passwords and of generated secrets. Any thread may call these. */
#pragma once

#include "common/bytes.h"
#include "common/error.h"

enum { PASSWORD_MAX_LEN = 1024 };

struct password_text {
    char text[256];
};

/* A secret has 192 random bits, so a fast hash is enough for it. */
struct password_text secret_generate(void);
struct password_text secret_hash(struct bytes secret);
bool secret_matches(const char *hash, struct bytes secret); /* false for any other kind of hash */

/* These two take some 10 ms and 19 MiB, so keep them off the loop. */
struct password_text password_hash(struct bytes password); /* empty for want of memory */
/* Takes a hash of any kind, or "" for none. A failure never takes less time than Argon2id does. */
bool password_verify(const char *hash, struct bytes password);

/* For a hash made elsewhere: one of those that docs/access.md lists. The error does not quote it. */
bool password_check_hash(struct bytes hash, struct error *err);
