/* login: where a SQL connector's database is and how to get in, from its URL and its other settings. */
#pragma once

#include "proto/kinds/sql.h"

enum sql_tls {
    TLS_OFF,
    TLS_IF_OFFERED,
    TLS_UNVERIFIED,
    TLS_ANY_NAME, /* the certificate is verified, but not whose it is */
    TLS_VERIFIED,
};

/* The settings with what their URL holds filled in. Any text but the host may be NULL. */
struct sql_login {
    struct sql_config config;
    const char *host; /* without brackets */
    int port;         /* 0: not given */
    enum sql_tls tls;
};

/* The result borrows from the settings and the arena. No error quotes the URL. */
MUST_USE bool sql_login_make(struct arena *arena, const struct sql_dialect *dialect,
                             const struct sql_config *config, struct sql_login *out, struct error *err);

/* The kind that serves a URL, by its scheme; or NULL and *err. */
const struct sql_kind *sql_kind_of_url(struct bytes url, struct error *err);
