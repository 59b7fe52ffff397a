/* http_database: the connector options of every database that is reached over HTTP. Each kind's table names
 * these members in its own way. */
#pragma once

#include "common/template.h"
#include "proto/kind.h"
#include "proto/kinds/ssl.h"
#include "proto/kinds/url.h"

struct database_access {
    unsigned api; /* which of its kind's, if that has several */
    const char *database, *organization;
    const char *username, *password, *token;
};

struct database_config {
    const char *server;
    struct database_access access;
    struct ssl_options ssl;
    struct duration connect_timeout, request_timeout;
    int64_t pool_size;
};

#define DATABASE_OPTION(...) FIELD_AS(database_config, __VA_ARGS__)
#define DATABASE_ACCESS(...) FIELD_AS(database_access, __VA_ARGS__)

#define DATABASE_SERVER(name, other_name, port)                                                            \
    DATABASE_OPTION(server, name, .alias = (other_name), .required = true, .referable = true, .max = 2048, \
                    .doc = "Address as host:port, where the port is " port " if left out; or a URL.")

/* For a table of a database_access, or with `access.` as the prefix for one of a database_config. */
/* clang-format off */
#define DATABASE_LOGIN(tag, prefix)                                                                \
    FIELD_AS(tag, prefix username, "username", .doc = "For Basic authentication."),                \
    FIELD_AS(tag, prefix password, "password", .secret = true, .doc = "For Basic authentication.")

#define DATABASE_TRANSPORT                                                                         \
    FIELD(database_config, ssl, .fields = ssl_fields, .doc = "TLS."),                              \
    FIELD(database_config, connect_timeout, .preset = "15s", .min = 1, .max = INT32_MAX,           \
          .doc = "Longest wait for a connection."),                                                \
    FIELD(database_config, request_timeout, .preset = "30s", .min = 1, .max = INT32_MAX,           \
          .doc = "Longest time for one write, from connecting to the end of the answer."),         \
    FIELD(database_config, pool_size, .preset = "8", .min = 1, .max = 1024,                        \
          .doc = "Most connections from one worker. An action uses one at a time.")
/* clang-format on */

/* The members of a kind that do not depend on the database. */
#define DATABASE_KIND(module, config_fields, parameters_tag, parameters_fields)                \
    .driver = (module), .connector_fields = (config_fields),                                   \
    .connector_size = sizeof(struct database_config), .parameter_fields = (parameters_fields), \
    .parameter_size = sizeof(struct parameters_tag), .ordered = true

MUST_USE bool database_check_token(struct bytes text, struct error *err); /* for a field's .check */
MUST_USE bool database_check_config(const void *loaded, struct error *err);

/* The server as a URL that borrows from the config. Its port is 0 if it is the scheme's. */
MUST_USE bool database_url(const struct database_config *config, int usual_port, struct url *out,
                           struct error *err);
