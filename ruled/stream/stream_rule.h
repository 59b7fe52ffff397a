/* stream_rule: what a rule in the stream dialect has beside its query: the streams that it reads, and its
 * options. Its document has them as `streams`, an object of definitions, and `options`; `started_at` is when
 * it was last started, and a new `run` makes it begin afresh. */
#pragma once

#include "ruled/rules/rule.h"
#include "ruled/stream/stream.h"

struct flow_counters {
    uint64_t in, out, exceptions;
    struct mishap last;
};

/* One stream or table, as one rule reads it. */
struct intake {
    struct stream *stream;
    struct reader *reader; /* of a file that is not a lookup table's, once the rule is installed */
    struct flow_counters count;
};

struct stream_rule {
    struct rule_options options;
    struct schedule *schedule;
    VECTOR(struct intake) intakes;
    struct flow_counters count; /* rows in, emissions out */
    int64_t last_input;
};

/* Sets the rule's .stream, .query and .looks_up. What it has set is the rule's to free, also on failure. */
MUST_USE bool stream_rule_compile(struct rule *rule, struct value doc, struct error *err);
void stream_rule_free(struct stream_rule *stream_rule); /* after its query; accepts NULL */

struct texts stream_rule_filters(const struct stream_rule *stream_rule, struct arena *arena);
/* What decides its state, beside the SQL. */
struct value stream_rule_identity(const struct stream_rule *stream_rule, struct value doc,
                                  struct arena *arena);

/* Where a rule's work on one input goes. */
struct passage {
    const struct rule *rule;
    struct query_state *state;
    struct input *input;
    emit_fn *emit;
    void *context;
};

/* As query_feed() and query_advance(). The first is for one intake; the second for each that reads the topic.
 */
bool stream_rule_take(struct passage *passage, struct intake *intake);
bool stream_rule_feed(struct passage *passage);
void stream_rule_advance(struct passage *passage);

/* Runs a message, or a tick without a topic, on a state that is not the rule's, with no other effect. */
void stream_rule_rehearse(const struct rule *rule, struct query_state *state, struct input *input);
