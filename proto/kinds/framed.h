/* framed: the options that the connectors on sinkd/framed/talk.h have in common. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"
#include "proto/kinds/url.h"

struct framed_config {
    const char *servers;
    struct ssl_options ssl;
    int64_t pool_size;
    struct duration connect_timeout, request_timeout;
};

/* Rows for a struct whose .framed is one. */
#define FRAMED_OPTION(tag, member, ...) FIELD_AS(tag, framed.member, #member, __VA_ARGS__)
#define FRAMED_OPTIONS(tag, servers_doc)                                                                     \
    FRAMED_OPTION(tag, servers, .alias = "server", .required = true, .max = 8 * KIB,                         \
                  .check = endpoints_check, .doc = servers_doc),                                             \
        FRAMED_OPTION(tag, ssl, .fields = ssl_fields, .doc = "TLS to every server."),                        \
        FRAMED_OPTION(tag, pool_size, .preset = "8", .min = 1, .max = 1024,                                  \
                      .doc = "Most batches under way from one worker. An action has one at a time."),        \
        FRAMED_OPTION(tag, connect_timeout, .preset = "15s", .min = 1,                                       \
                      .doc = "Longest wait for a connection, and for the first answer of a listed server."), \
        FRAMED_OPTION(tag, request_timeout, .preset = "30s", .min = 1,                                       \
                      .doc = "Longest wait for the answers to one batch.")
