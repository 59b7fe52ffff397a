/* url: the addresses that connectors name. The parts borrow from the text, and no error quotes it. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

struct endpoint {
    struct bytes host; /* an IPv6 address keeps its brackets */
    int port;          /* 0: not given */
};

struct url {
    struct bytes scheme;
    struct bytes user, password; /* still percent-encoded; .data is NULL if absent */
    struct endpoint endpoint;
    struct bytes path, query; /* may hold placeholders, which no other part can */
};

MUST_USE bool endpoint_parse(struct bytes text, struct endpoint *out, struct error *err); /* host[:port] */
MUST_USE bool url_parse(struct bytes text, struct url *out, struct error *err);

/* Appends the two paths with one slash between them, then both queries. */
void url_join_target(struct buffer *out, const struct url *url, struct bytes path, struct bytes query);

/* For a field's .check. */
MUST_USE bool endpoint_check(struct bytes text, struct error *err);
MUST_USE bool endpoints_check(struct bytes text, struct error *err); /* with commas between */
MUST_USE bool url_check_path(struct bytes text, struct error *err);  /* a path, perhaps with a query */
