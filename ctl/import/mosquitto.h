/* mosquitto: a configuration as mosquitto.conf(5) describes it, between reading it and judging it. */
#pragma once

#include "ctl/import/formats.h"

/* One line of it. {0} if it was not given. */
struct given {
    const char *at, *name, *text;
    int64_t number; /* 1 for true */
};

struct security {
    struct given allow_anonymous, password_file, acl_file;
};

struct listener {
    struct given port, host, protocol, socket_domain, max_connections;
    struct given certfile, keyfile, cafile, require_certificate, use_identity_as_username;
    struct security security; /* with per_listener_settings */
    bool guarded;             /* by something that Weir lacks */
};

struct bridge {
    struct given name, address, clientid, username, password, version, cleansession, keepalive, try_private;
    struct given outgoing_retain, cafile, capath, certfile, keyfile;
    VECTOR(struct given) topics;
    bool guarded;
};

struct mosquitto {
    struct plan *plan;
    VECTOR(struct listener) listeners; /* the first is the default listener */
    VECTOR(struct bridge) bridges;
    struct security security;
    struct given per_listener_settings;
    bool guarded, in_include;
};

/* Sets Weir's listeners and auth settings. Returns the files that go with them. */
struct security mosquitto_plan_listeners(struct mosquitto *config);

MUST_USE bool mosquitto_plan_access(struct plan *plan, const struct security *security);
MUST_USE bool mosquitto_plan_bridges(struct mosquitto *config);
