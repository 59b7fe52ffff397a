/* query: a rule's SQL, compiled once and run on each message. */
#pragma once

#include "common/json.h"
#include "common/settings.h"
#include "proto/message.h"

struct query;

/* The caller owns the result. NULL and *err, with the position, for SQL that cannot run. */
struct query *query_compile(struct bytes sql, enum dialect dialect, struct error *err);
void query_free(struct query *query); /* accepts NULL */
DEFINE_CLEANUP(query);

/* These live as long as the query. */
struct texts query_sources(const struct query *query);  /* the topic filters of FROM */
struct texts query_warnings(const struct query *query); /* where it may not do what its author expects */
const char *query_into(const struct query *query);      /* the id in INTO connector(...), or NULL */

enum json_style query_json_style(const struct query *query); /* how its dialect writes rows */
bool query_loops(const struct query *query);                 /* it is a FOREACH */

/* One message, shared by all the rules that it meets so that its payload is parsed once at most.
 * Set the first members and zero the rest. */
struct input {
    const struct message *message;
    struct arena *arena; /* for rows and everything else that is made from the message */
    const char *node;
    uint64_t
        secret; /* with the message's id and the rule's, it seeds random functions: a replay repeats them */

    enum { PAYLOAD_UNREAD, PAYLOAD_JSON, PAYLOAD_NOT_JSON } payload_state;
    struct value payload;
};

/* Sets *rows to an array of objects, or to undefined, whose .len is 0 too, if WHERE refused the message.
 * It does not match the topic against FROM. The same message always gives the same rows. They may borrow from
 * the query and the message. False and *err if the message cannot be evaluated. */
MUST_USE bool query_run(const struct query *query, struct bytes rule_id, struct input *input,
                        struct value *rows, struct error *err);

/* An array that describes each function, for the API and the manual. */
struct value query_functions(struct arena *arena);
