/* query: a rule's SQL, compiled once and run on each message. */
#pragma once

#include "common/fields.h"
#include "common/json.h"
#include "common/settings.h"
#include "proto/message.h"

struct query;

/* A stream or table, as SQL sees it. The caller's; it outlives the queries that read it. */
struct source {
    struct bytes name;
    enum { SOURCE_STREAM, SOURCE_SCAN_TABLE, SOURCE_LOOKUP_TABLE } kind;
    struct value columns; /* an object of name: type text; undefined if schemaless */
    int64_t retain;       /* rows that a scan table keeps */
    const char *key;      /* a lookup table's */
    /* A lookup table's rows whose column has that value, as an array; or the text of why it cannot tell. */
    struct value (*look_up)(const struct source *source, struct bytes column, struct value value,
                            struct arena *arena);
};

struct query_options {
    enum dialect dialect;
    bool event_time; /* windows go by the rows' own timestamps */
    bool keep_nulls; /* the stream dialect writes a missing value as null, rather than leaving it out */
    int64_t late_tolerance_ms;
    const struct source *(*find_source)(struct bytes name); /* NULL if there is no such stream or table */
};

/* The caller owns the result. NULL and *err, with the position, for SQL that cannot run. */
struct query *query_compile_with(struct bytes sql, const struct query_options *options, struct error *err);
struct query *query_compile(struct bytes sql, enum dialect dialect, struct error *err); /* of topics */
void query_free(struct query *query);                                                   /* accepts NULL */
DEFINE_CLEANUP(query);

/* For when a rule is saved: the checks that are too slow for each compilation, such as of jq programs. */
MUST_USE bool query_check(const struct query *query, struct error *err);

/* These live as long as the query. */
struct texts query_sources(const struct query *query);  /* topic filters, or streams and tables */
struct texts query_warnings(const struct query *query); /* where it may not do what its author expects */
const char *query_into(const struct query *query);      /* the id in INTO connector(...), or NULL */

enum json_style query_json_style(const struct query *query); /* how its dialect writes rows */
bool query_loops(const struct query *query);                 /* it has FOREACH or unnest() */

/* One message, shared by all the rules that it meets so that its payload is parsed once at most.
 * Set the first members and zero the rest. */
struct input {
    const struct message *message;
    struct arena *arena; /* for rows and everything else that is made from the message */
    const char *node;
    uint64_t
        secret; /* with the message's id and the rule's, it seeds random functions: a replay repeats them */

    /* Only the stream dialect reads these three. */
    const struct source *source;
    struct value row;   /* one decoded and checked row of the source */
    int64_t event_time; /* from the stream's TIMESTAMP column; 0 if it has none */

    uint8_t strikes; /* against the rule that is run next: each halves its bounds of work and time */
    bool was_costly; /* set with a failure: it came after much of that work */

    enum { PAYLOAD_UNREAD, PAYLOAD_JSON, PAYLOAD_NOT_JSON, PAYLOAD_TOO_DEEP } payload_state;
    struct value payload;
    struct decoded *decoded; /* the rows that streams have made of it */

    /* If it came from a source, .message is as its sender gave it, and this as it was fed. Else NULL. */
    const struct message *bridged;
    struct bytes bridge_columns; /* packed */
};

/* The message whose topic FROM is matched against, and which a replay needs. */
static inline const struct message *input_as_fed(const struct input *input)
{
    return input->bridged ?: input->message;
}

/* A query with state runs as if this were its only message, and time then passed.
 * Sets *rows to an array of objects, or to undefined, whose .len is 0
 * too, if WHERE refused the message. It does not match the topic against FROM. The same message always gives
 * the same rows. They may borrow from the query and the message. False and *err if the message cannot be
 * evaluated. */
MUST_USE bool query_run(const struct query *query, struct bytes rule_id, struct input *input,
                        struct value *rows, struct error *err);

/* What a query remembers between inputs: windows, scan tables and analytic functions. */
struct query_state;

/* The caller owns the result, and frees it before the query. NULL for a query that needs none. */
struct query_state *query_state_new(const struct query *query, int64_t now);
void query_state_free(struct query_state *state); /* accepts NULL */
DEFINE_CLEANUP(query_state);

/* One emission: an array of rows, lent for the call. Or an error, which cost that message or window. */
typedef void emit_fn(void *context, struct value rows, const struct error *err);

/* Runs any query on one input, after advancing to its message's time. Returns whether the input was taken
 * (emitted, or kept in a window) rather than filtered out or failed.
 * The same state and inputs always give the same emissions and state. */
bool query_feed(const struct query *query, struct query_state *state, struct bytes rule_id,
                struct input *input, emit_fn *emit, void *context);

/* Feed time has reached that of the input's message, which is empty. It may step back, or far ahead. */
void query_advance(const struct query *query, struct query_state *state, struct bytes rule_id,
                   struct input *input, emit_fn *emit, void *context);

int64_t query_deadline(const struct query_state *state);   /* when advancing may next emit, or FOREVER */
bool query_state_is_full(const struct query_state *state); /* it is at its bound of groups or bytes */

int64_t query_window_end(const struct query_state *state); /* of the one being emitted; else 0 */
/* Its rows come of windows that stay open for a while, rather than one from each input. */
bool query_closes_windows(const struct query_state *state);

/* The rule was stopped until now, so the windows since that have no rows are not emitted. */
void query_state_resume(struct query_state *state, int64_t now);

/* Stored data. Loading takes a new state of the same query; after a failure it is still new. */
void query_state_save(const struct query_state *state, struct buffer *out);
MUST_USE bool query_state_load(struct query_state *state, struct bytes saved);

/* Its stages in the order of work, as an array of {name, detail}. */
struct value query_plan(const struct query *query, struct arena *arena);

/* The comparison of a payload's key with a constant that a WHERE starts with. Hundreds of rules on one topic
 * do not fit the cache, but their gates do, and most messages get no further. */
struct gate {
    struct bytes key; /* .data is NULL if the query has none */
    struct value constant;
    unsigned outcomes;
};

struct gate query_gate(const struct query *query); /* lives as long as the query */
/* True only if running the query would surely give no row and no error. It never parses the payload. */
bool gate_refuses(const struct gate *gate, const struct input *input);

/* An array that describes each function, for the API and the manual. */
struct value query_functions(struct arena *arena);
