/* block: all that a block type needs. A type is one struct block_type, listed in types.c.
 *
 * A message is an object: id, ts, topic, payload, metadata, originator, actor, and what blocks add. Values
 * never change, so a block passes on a new message and no branch sees another's. */
#pragma once

#include "ruled/outbox/outbox.h"

enum { PORT_OUT, PORT_ERROR, PORT_OWN }; /* every block has the second */

enum risk { RISK_NONE, RISK_EXTERNAL, RISK_CONTROL }; /* which confirmation a deploy needs */

struct block;
struct setup;
struct visit;

struct block_type {
    const char *name, *doc;
    enum category { TRIGGER, LOGIC, ACTION } category;
    enum risk risk;
    bool has_no_out;
    const char *const *ports; /* further ones, numbered from PORT_OWN; NULL or CHOICES() */
    bool waits;               /* a loop may lead through it */
    bool carries_data;        /* to where its sender expects it to arrive */
    bool is_durable;          /* its rows are stored, whatever their message's QoS */
    bool is_sole;             /* no two of a flow may have the same address */

    const struct field *fields;
    size_t config_size; /* of the struct that .fields fills; what .prepare compiles goes there too */

    /* Borrows the visit, and ends with any number of block_pass() or one block_fail(). NULL passes it on. */
    void (*run)(struct visit *visit);

    /* The rest may be NULL. Preparing has no effect on anything else, since it also serves checks and tests.
     * It reports a fault through one of the setup functions. */
    bool (*prepare)(struct setup *setup, void *config);
    /* The flow was deployed, enabled or not, or loaded at the start. This comes before the old version's
     * .uninstall, so what both hold stays. */
    void (*install)(struct block *block);
    void (*uninstall)(struct block *block);
    void (*expire)(struct visit *visit, struct bytes key); /* see block_wait() in run.h */
    /* Buries what waits under the key when the block is removed, if that is more than the visit. */
    void (*abandon)(struct visit *visit, struct bytes key, const char *reason);
};

/* One node of a flow. */
struct block {
    const struct block_type *type;
    struct bytes flow_id, id; /* each followed by a NUL */
    int64_t flow_version;
    void *config;
    struct outbox *outbox; /* its type's to set; while that is full, the flow's publishers wait */

    /* The engine's. */
    struct flow *flow;
    uint64_t print;
    const char *filter;   /* of the messages that start it */
    struct bytes address; /* "kind:name", by which other blocks start it */
    struct port *ports;
    size_t port_count;
    struct shelf *shelf;
    bool is_muted;
    struct block_counters {
        uint64_t in, out, error, too_old;
    } count;
};

/* Preparing. A field is named as within `config`: "path", "headers[2].value". */

struct setup {
    struct block *block;
    struct arena *arena; /* lasts as long as the block */
    struct error *err;
    bool is_new; /* the document is being saved or tested, rather than loaded */
};

bool setup_refuse(struct setup *setup, const char *field, const char *format, ...) PRINTF(3); /* false */
void setup_warn(struct setup *setup, const char *field, const char *text);
/* Tells apid that the block names a "connection", an "endpoint" or a "flow". `needs` is undefined, or an
 * object whose members are added to the report: {"type": "http"}. */
void setup_uses(struct setup *setup, const char *field, const char *kind, const char *name,
                struct value needs);

/* {{ msg.a }}, {{ flow.b }} and {{ global.c }}. NULL is the empty text. PLACE_JSON is for the json format. */
MUST_USE bool setup_template(struct setup *setup, const char *field, const char *text,
                             enum template_place place, const struct template **out);

/* One of {"const": any}, {"path": "flow.n"}, {"template": "..."} and {"expr": "..."}. */
struct operand;
MUST_USE bool setup_operand(struct setup *setup, const char *field, struct value given,
                            const struct operand **out);

/* Running. */

/* What travels with a message, out of the user's reach. */
struct trail {
    struct id key; /* the idempotency key: of the first message and its route here, so a replay repeats it */
    bool is_late;

    /* The engine's. */
    uint8_t events, flow_hops;
    bool was_caught, is_replayed;
    uint64_t reply;    /* names the caller of a hook who waits for an answer, or is 0 */
    struct bytes home; /* the flow in which the run started */
    struct bytes device;
    struct value caller; /* the link_call that waits for a return */
};

/* One message at one block. */
struct visit {
    struct block *block;
    struct arena *arena; /* lasts until the run ends or is suspended */
    struct value msg;
    struct trail trail;

    /* The engine's. */
    struct flow_run *run;
    uint32_t passes, draws;
    uint32_t replays; /* as this block's dead letter */
    bool is_settled;  /* it is delivered or buried, so a failure loses nothing */

    int64_t stamp; /* its type's: 0 at first, and kept while it waits and in its dead letter */
};

/* Runs all that is wired to the port before it returns. */
void block_pass(struct visit *visit, size_t port, struct value msg);
/* Passes visit->msg, with `error` set, to the error port, or else to the flow's log and its catch blocks. A
 * block that .carries_data then also keeps an acknowledged message as a dead letter. */
void block_fail(struct visit *visit, const char *code, const char *format, ...) PRINTF(3);
void block_fail_after(struct visit *visit, int64_t attempts, const char *code, const char *message);

/* Both fail the block if they return false. Results lie in the visit's arena. */
MUST_USE bool block_render(struct visit *visit, const struct template *template, struct bytes *out);
MUST_USE bool block_evaluate(struct visit *visit, const struct operand *operand, struct value *out);
struct bytes block_payload(struct visit *visit); /* msg.payload to be sent: text as it is, or else JSON */
struct value block_with_metadata(struct visit *visit, const char *key, struct value value); /* a new msg */

/* Keeps the message as a dead letter. A replay brings it to this block again with the same key, and not late.
 */
void block_bury(struct visit *visit, const char *reason);
/* For `late: skip`. If the message is late it is counted as too old and buried, and the block is done. */
MUST_USE bool block_skips_late(struct visit *visit);

int64_t block_late_after_ms(const struct block *block);
bool block_handles_errors(const struct block *block); /* its error port is wired */
bool block_has_room(const struct visit *visit);       /* its outbox would not drop this run's row */

/* In a test a block sends and suspends nothing: it reports an object for `would_send`, and goes on. */
bool block_is_tested(const struct visit *visit);
void block_would_send(struct visit *visit, struct value what);

/* A row with the visit's key, time, topic and client, and the flow's id as its rule. */
struct row block_new_row(const struct visit *visit);
/* Adds it, as durable and as held back as the run and the block's type require. */
void block_send(struct visit *visit, struct outbox *outbox, const struct row *row);

/* Ends the branch for now. The result, in the visit's arena, is all that it takes to go on, also after a
 * crash or a redeploy: put it in the row. For `inline`, `hold_ms` is the longest that the device's next
 * messages wait for block_resume(), which may be FOREVER; otherwise it is 0. Call it before block_send(). */
struct bytes block_suspend(struct visit *visit, int64_t hold_ms);

/* Calls `carry_on` with the visit as it was, at the block's present version, also if its flow is disabled.
 * Call it from the loop, never from within a run, and settle the row in the same turn, as moved: one
 * checkpoint then holds both. If the block is gone it calls nothing and returns false. */
typedef void resume_fn(struct visit *visit, void *context);
bool block_resume(struct bytes suspended, resume_fn *carry_on, void *context);
