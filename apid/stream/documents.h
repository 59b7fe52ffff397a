/* documents: what the stream API's handlers share about the documents of streams and of their rules. */
#pragma once

#include "apid/model/config.h"

bool stream_is_table(struct value stream);
struct bytes stream_option(struct value stream, const char *name);  /* .data is NULL if it is not given */
struct bytes stream_type(struct arena *arena, struct value stream); /* in lower case */

/* One of the results of stream.parse or stream.check: false and *err if it tells of a fault. */
MUST_USE bool stream_result_is_good(struct value result, struct error *err);

/* Whether an object with the version `given` may replace one with `stored`. */
MUST_USE bool version_may_replace(struct bytes stored, struct bytes given, struct error *err);

bool is_stream_rule(struct value doc);
/* The document of the stream rule with this id; false and the request's .err if there is none. */
MUST_USE bool stream_rule_find(struct request *request, struct bytes id, struct value *doc);

/* From a body of the API to a document for change_put(). *id is the body's, unless it was set already. */
MUST_USE bool stream_rule_from_body(struct request *request, struct value body, struct bytes *id,
                                    struct value *doc);
/* The reverse, with secrets masked. */
struct value stream_rule_show(struct arena *arena, struct bytes id, struct value doc);

struct value stream_rule_started(struct arena *arena, struct value doc);
struct value stream_rule_stopped(struct arena *arena, struct value doc);

/* Makes what a handler is about to answer with, once its change is committed. */
void announce(struct request *request, unsigned status, const char *format, ...) PRINTF(3);
bool reply_as_announced(struct request *request);
